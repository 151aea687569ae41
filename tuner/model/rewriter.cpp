#include "tuner/model/rewriter.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "embedded/rewriting.h"
#include "tuner/base/bytes.h"
#include "tuner/model/independence.h"
#include "tuner/model/source.h"
#include "tuner/model/source_facts.h"
#include "tuner/model/turn_loops.h"

namespace ndtune {
namespace {

using Function = Outline::Function;

std::string refusal_by(const Manifest& manifest) {
  const VariableSet params =
      Manifest::from_slot(manifest.param_slot(0)) & ~Manifest::from_slot(manifest.local_slot(0));
  if (std::ranges::any_of(manifest.stages.front().global,
                          [&](const Expression& e) { return (e.uses() & params) != 0; })) {
    return "its own params set the work per item";
  }
  if (std::ranges::any_of(manifest.args,
                          [&](const Arg& arg) { return manifest.follows_settings(arg); })) {
    return "its arguments follow the launch's settings";
  }
  return "";
}

/// The kernel keeps its head, and gets a body that calls its old one, now `ndtune_item`, once for
/// each turn. Whatever asks for an id is told the turn. A function that this overlooks cannot name
/// the turn, so it fails to compile and never sees a wrong id.
class Rewriter {
 public:
  Rewriter(std::string_view source, std::string_view options, const std::string& entry)
      : source_(source),
        entry_(entry),
        tokens_(tokenize(with_options(source, options))),
        outline_(tokens_),
        independence_(tokens_, outline_, entry) {}

  Rewriting run() {
    if (std::string why = refusal(); !why.empty()) return {.refusal = std::move(why)};
    pass_turns();
    std::string code =
        fmt::format("{}#line 1 \"{}\"\n", embedded::rewriting().front().content, kMainFile);
    std::size_t copied = 0;
    for (const auto& [begin, edit] : edits_) {
      if (begin < copied || edit.end > source_.size()) continue;
      code.append(source_.substr(copied, begin - copied)).append(edit.text);
      copied = edit.end;
    }
    code += source_.substr(copied);
    return {.code = code, .hash = sha256(code).substr(0, 16)};
  }

 private:
  static constexpr std::size_t kMostDefinitions = 8;

  struct Edit {
    std::size_t end;
    std::string text;
  };

  [[nodiscard]] const std::string& word(std::size_t i) const {
    return tokens_[std::min(i, tokens_.size() - 1)].text;
  }
  [[nodiscard]] bool is_entry(const Function& function) const {
    return function.is_definition() && word(function.name) == entry_;
  }
  void insert_after(std::size_t i, std::string text) {
    edits_.emplace(tokens_[i].end, Edit{tokens_[i].end, std::move(text)});
  }
  void replace(std::size_t i, std::string text) {
    edits_.emplace(tokens_[i].begin, Edit{tokens_[i].end, std::move(text)});
  }

  [[nodiscard]] bool has_macro_for_a_parameter(const Function& kernel) const {
    std::set<std::string_view> ends;
    for (std::size_t i = kernel.name + 2; i < kernel.close; ++i) {
      const std::size_t last = word(i + 1) == "(" ? closing_bracket(tokens_, i) : i;
      if (last + 1 == kernel.close || word(last + 1) == ",") ends.insert(word(i));
      i = last;
    }
    return std::ranges::any_of(outline_.macros, [&](const Outline::Macro& macro) {
      return ends.contains(word(macro.name));
    });
  }

  [[nodiscard]] std::string refusal() const {
    if (!independence_.objection.empty()) return independence_.objection;
    if (!independence_.askers.contains(entry_))
      return "neither it nor a plainly written helper asks for its global id";
    for (std::size_t i = 1; i < tokens_.size(); ++i) {
      const std::string& name = word(i);
      if (name.starts_with("ndtune_")) return "it has a name that begins with ndtune_";
      if (name == "__LINE__" || name == "__func__" || name == "__FUNCTION__")
        return "it uses " + name;
      if (name.starts_with("get_") && (word(i - 1) == "define" || word(i - 1) == "undef"))
        return "it redefines a function that gives ids";
    }
    std::size_t definitions = 0;
    for (const Function& function : outline_.functions) {
      if (!is_entry(function)) continue;
      const auto head = std::span(tokens_).subspan(function.name, function.body - function.name);
      if (std::ranges::any_of(head, starts_directive)) return "its parameters depend on an #if";
      if (has_macro_for_a_parameter(function)) return "a macro writes its parameters";
      if (++definitions > kMostDefinitions) return "it has too many definitions";
    }
    return "";
  }

  void pass_turns() {
    std::set<std::string> helpers = independence_.askers;
    std::set<std::size_t> declarators;
    for (const Function& function : outline_.functions) {
      declarators.insert(function.name);
      if (function.is_kernel) helpers.erase(word(function.name));
      if (is_entry(function)) {
        wrap(function);
      } else if (function.is_kernel && function.is_definition()) {
        insert_after(function.body, " NDTUNE_AS_WRITTEN ");
      }
    }
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
      if (!helpers.contains(word(i)) || word(i + 1) != "(") continue;
      const std::string turn = declarators.contains(i) ? "int ndtune_turn" : "ndtune_turn";
      if (word(i + 2) == "void" && word(i + 3) == ")") {
        replace(i + 2, turn);
      } else {
        insert_after(i + 1, word(i + 2) == ")" ? turn : turn + ", ");
      }
    }
  }

  void wrap(const Function& kernel) {
    const TurnLoops loops(read_parameters(tokens_, kernel));
    for (const Prototype::Parameter* buffer : loops.buffers()) {
      if (!buffer->restricted) replace(buffer->name_token, "NDTUNE_RESTRICT " + buffer->name);
    }
    const std::size_t first = tokens_[kernel.name + 1].end;
    replace(kernel.body,
            fmt::format("{{\n  void ndtune_item(int ndtune_turn, {0});\n{1}}}\n\n"
                        "void ndtune_item(int ndtune_turn, {0}) {{",
                        source_.substr(first, tokens_[kernel.close].begin - first), loops.text()));
    make_tables_private(kernel);
  }

  /// Only a kernel may declare a `__constant` variable in its body.
  void make_tables_private(const Function& kernel) {
    for (std::size_t i = kernel.body; i < kernel.end; ++i) {
      if (word(i) != "__constant" && word(i) != "constant") continue;
      std::size_t next = i + 1;
      while (next < std::min(kernel.end, i + 8) && tokens_[next].kind == Token::Kind::identifier)
        ++next;
      if (word(next) == "[" || word(next) == "=") replace(i, "const");
    }
  }

  std::string_view source_;
  const std::string& entry_;
  std::vector<Token> tokens_;
  Outline outline_;
  Independence independence_;
  std::multimap<std::size_t, Edit> edits_;  ///< by where each begins in the source
};

}  // namespace

std::string dependence_of(std::string_view source, std::string_view options,
                          const std::string& entry) {
  const std::vector<Token> tokens = tokenize(with_options(source, options));
  return Independence(tokens, Outline(tokens), entry).objection;
}

bool depends_on_group(std::string_view source, std::string_view options, const std::string& entry) {
  const std::vector<Token> tokens = tokenize(with_options(source, options));
  return Independence(tokens, Outline(tokens), entry).uses_group;
}

Rewriting rewrite_kernel(const Manifest& manifest, std::string_view source) {
  if (!manifest.rewrite) return {.refusal = R"(the manifest says "rewrite": false)"};
  if (manifest.stages.size() > 1) return {.refusal = "it has several stages"};
  Rewriting rewriting = Rewriter(source, manifest.options, manifest.stages.front().entry).run();
  // What the source does is the more useful of two reasons.
  if (std::string why = refusal_by(manifest); !why.empty() && rewriting.refusal.empty())
    return {.refusal = std::move(why)};
  return rewriting;
}

}  // namespace ndtune

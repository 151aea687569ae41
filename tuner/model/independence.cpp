#include "tuner/model/independence.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace ndtune {
namespace {

using Words = std::set<std::string>;
using Graph = std::map<std::string, Words>;

/// No token is spelled like these.
constexpr const char* kTopLevel = "<top level>";
constexpr const char* kPaste = "<paste>";
constexpr const char* kKernelCall = "<kernel call>";

struct Hazard {
  std::string_view pattern;  ///< a word, which a `*` at either end leaves open
  std::string_view effect;
  std::string_view shown = {};  ///< in place of the pattern
};

constexpr std::string_view kGroup = "depends on its group";
constexpr std::string_view kOrder = "may depend on the order of its items";
constexpr std::string_view kOpaque = "cannot be read without a compiler";

constexpr std::array kHazards{Hazard{"barrier", kGroup},
                              Hazard{"__local", kGroup, "local memory"},
                              Hazard{"local", kGroup, "local memory"},
                              Hazard{"get_local_id", kGroup},
                              Hazard{"get_group_id", kGroup},
                              Hazard{"get_local_size", kGroup},
                              Hazard{"get_num_groups", kGroup},
                              Hazard{"get_enqueued_local_size", kGroup},
                              Hazard{"get_local_linear_id", kGroup},
                              Hazard{"*sub_group*", kGroup, "sub-groups"},
                              Hazard{"work_group_*", kGroup, "work-group functions"},
                              Hazard{"async_work_group*", kGroup, "asynchronous copies"},
                              Hazard{"wait_group_events", kGroup},
                              Hazard{"atom_*", kOrder, "atomics"},
                              Hazard{"__sync_*", kOrder, "atomics"},
                              Hazard{"*atomic_*", kOrder, "atomics"},
                              Hazard{"volatile", kOrder},
                              Hazard{"__volatile*", kOrder, "volatile"},
                              Hazard{"*mem_fence", kOrder, "fences"},
                              Hazard{"*_pipe", kOrder, "pipes"},
                              Hazard{"printf", kOrder},
                              Hazard{"enqueue_kernel", kOrder},
                              Hazard{"get_global_linear_id", kOpaque},
                              Hazard{"asm", kOpaque},
                              Hazard{"__asm*", kOpaque, "asm"},
                              Hazard{"__builtin_*", kOpaque, "compiler built-ins"},
                              Hazard{"__nv*", kOpaque, "compiler built-ins"},
                              Hazard{"__ockl_*", kOpaque, "compiler built-ins"},
                              Hazard{"__spirv_*", kOpaque, "compiler built-ins"},
                              Hazard{"_Z*", kOpaque, "compiler built-ins"},
                              Hazard{kPaste, kOpaque, "names pasted with ##"},
                              Hazard{kKernelCall, kOpaque, "a call of a kernel"}};

bool fits(std::string_view word, std::string_view pattern) {
  const bool open_start = pattern.starts_with('*');
  const bool open_end = pattern.ends_with('*');
  pattern.remove_prefix(open_start ? 1 : 0);
  pattern.remove_suffix(open_end ? 1 : 0);
  if (open_start)
    return open_end ? word.find(pattern) != std::string_view::npos : word.ends_with(pattern);
  return open_end ? word.starts_with(pattern) : word == pattern;
}

bool names_group(const std::string& word) {
  return std::ranges::any_of(kHazards, [&](const Hazard& hazard) {
    return hazard.effect == kGroup && fits(word, hazard.pattern);
  });
}

/// Whether the words of a declaration at program scope, or of a static one, make a variable that a
/// kernel could change.
bool declares_variable(const std::vector<std::string>& words) {
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
  const bool only_a_type = words.size() <= 2 && (has("struct") || has("union") || has("enum"));
  const bool fixed =
      has("constant") || has("__constant") || has("sampler_t") || (has("const") && !has("*"));
  return words.size() >= 2 && !only_a_type && !fixed && !has("typedef");
}

/// The same for the declaration that starts at `i`, which is moved to its end.
bool variable_at(const std::vector<Token>& tokens, const Graph& macros, std::size_t& i) {
  std::vector<std::string> words;
  for (; i < tokens.size() && tokens[i].text != ";" && tokens[i].text != "="; ++i) {
    const std::string& word = tokens[i].text;
    if (word == "{" || word == "[" || word == "__attribute__") {
      i = closing_bracket(tokens, i);
      continue;
    }
    words.push_back(word);
    if (const auto macro = macros.find(word); macro != macros.end())
      words.insert(words.end(), macro->second.begin(), macro->second.end());
    if (word == "(") return false;
  }
  while (i < tokens.size() && tokens[i].text != ";") ++i;
  return declares_variable(words);
}

/// From OpenCL C 2.0 on, a program can keep state between launches, outside any buffer.
bool has_program_variable(const std::vector<Token>& tokens, const Outline& outline) {
  // A macro may hide a qualifier, so it stands for all the words of its definitions.
  Graph macros;
  for (const Outline::Macro& macro : outline.macros) {
    for (std::size_t i = macro.name + 1; i < macro.end; ++i) {
      if (fits(tokens[i].text, "*constant") || tokens[i].text == "const" ||
          tokens[i].text == "typedef")
        macros[tokens[macro.name].text].insert(tokens[i].text);
    }
  }
  std::size_t next = 0;
  for (const std::size_t first : outline.loose) {
    const bool starts = first == 0 || tokens[first - 1].text == ";" ||
                        tokens[first - 1].text == "}" ||
                        !std::ranges::binary_search(outline.loose, first - 1);
    if (first < next || !starts) continue;
    next = first;
    if (variable_at(tokens, macros, next)) return true;
  }
  for (const Outline::Function& function : outline.functions) {
    for (std::size_t i = function.body; i < function.end; ++i) {
      if (tokens[i].text == "static" && variable_at(tokens, macros, i)) return true;
    }
  }
  return false;
}

Words reach(const Graph& graph, Words found) {
  for (std::vector<std::string> next(found.begin(), found.end()); !next.empty();) {
    const auto node = graph.find(next.back());
    next.pop_back();
    if (node == graph.end()) continue;
    for (const std::string& word : node->second) {
      if (found.insert(word).second) next.push_back(word);
    }
  }
  return found;
}

/// Which words each macro and function uses.
class Uses {
 public:
  Uses(const std::vector<Token>& tokens, const Outline& outline) : tokens_(tokens) {
    Words macros;
    for (const Outline::Macro& macro : outline.macros) {
      macros.insert(tokens[macro.name].text);
      if (macro.takes_arguments) applying_.insert(tokens[macro.name].text);
    }
    for (const Outline::Function& function : outline.functions) {
      if (function.is_kernel) kernels_.insert(tokens[function.name].text);
    }
    for (const Outline::Macro& macro : outline.macros)
      add(tokens[macro.name].text, macro.name + 1, macro.end, true);
    for (const Outline::Function& function : outline.functions) {
      // Behind a macro's name, or a compiler's word such as _Pragma, may stand any function.
      const std::string& name = tokens[function.name].text;
      if (macros.contains(name) || (name.starts_with('_') && !function.is_kernel)) {
        add(kTopLevel, function.name, function.end, true);
      }
      if (!macros.contains(name)) add(name, function.name + 1, function.end, false);
    }
    for (const std::size_t i : outline.loose) add(kTopLevel, i, i + 1, true);
  }

  Graph graph;
  Words called_kernels;

 private:
  /// A variable often has its kernel's name. Without a parenthesis after it, the name can only
  /// become a call by way of a macro.
  void add(const std::string& user, std::size_t first, std::size_t end, bool in_macro) {
    Words& used = graph[user];
    std::size_t macro_until = in_macro ? end : 0;
    for (std::size_t i = first; i < end; ++i) {
      const Token& token = tokens_[i];
      const Token& after = tokens_[std::min(i + 1, tokens_.size() - 1)];
      const std::string& next = after.text;
      if (token.text == "#" && next == "#") used.insert(kPaste);
      if (token.kind != Token::Kind::identifier) continue;
      if (i >= macro_until && next == "(" && applying_.contains(token.text))
        macro_until = closing_bracket(tokens_, i);
      if (!kernels_.contains(token.text)) {
        used.insert(token.text);
      } else if (next == "(" || (i < macro_until && (next != ";" || after.starts_line))) {
        used.insert({token.text, kKernelCall});
        called_kernels.insert(token.text);
      }
    }
  }

  const std::vector<Token>& tokens_;
  Words applying_;
  Words kernels_;
};

Words askers_in(const Graph& graph) {
  Graph users;
  for (const auto& [user, words] : graph) {
    for (const std::string& word : words) users[word].insert(user);
  }
  return reach(users, {"get_global_id", "get_global_size"});
}

}  // namespace

Independence::Independence(const std::vector<Token>& tokens, const Outline& outline,
                           const std::string& entry) {
  const Uses uses(tokens, outline);
  const Words reached = reach(uses.graph, {entry, kTopLevel});
  const bool defined = std::ranges::any_of(outline.functions, [&](const Outline::Function& f) {
    return f.is_kernel && f.is_definition() && tokens[f.name].text == entry;
  });
  // Where the outline cannot tell what the kernel reaches, it may reach anything.
  const bool readable = outline.balanced && defined && !reached.contains(kPaste);
  uses_group = readable ? std::ranges::any_of(reached, names_group)
                        : std::ranges::any_of(tokens, names_group, &Token::text);
  for (const Hazard& hazard : kHazards) {
    if (std::ranges::none_of(reached, [&](const auto& word) { return fits(word, hazard.pattern); }))
      continue;
    objection = fmt::format("it {}: it uses {}", hazard.effect,
                            hazard.shown.empty() ? hazard.pattern : hazard.shown);
    return;
  }
  if (!outline.balanced) {
    objection = fmt::format("it {}: a macro or a branch of an #if leaves a bracket open", kOpaque);
  } else if (!defined) {
    objection = fmt::format("it {}: a macro or an #if writes its head", kOpaque);
  } else if (uses.called_kernels.contains(entry)) {
    objection = "another kernel calls it";
  } else if (has_program_variable(tokens, outline)) {
    objection = "its program has a variable of its own, which a second program would not share";
  }

  const Words asking = askers_in(uses.graph);
  for (const Outline::Function& function : outline.functions) {
    if (asking.contains(tokens[function.name].text)) askers.insert(tokens[function.name].text);
  }
  for (const Outline::Macro& macro : outline.macros) askers.erase(tokens[macro.name].text);
}

}  // namespace ndtune

#include <fmt/format.h>

#include <algorithm>

#include "tuner/compiler/clang/directives.h"
#include "tuner/compiler/clang/front_end.h"

namespace ndtune::compiler {
namespace {

using Names = std::set<std::string>;
using TokenKind = RawToken::Kind;

Names identifiers_in(const RawLine& line, std::size_t first) {
  Names names;
  for (std::size_t i = first; i < line.tokens.size(); ++i) {
    if (line.tokens[i].kind == TokenKind::identifier) names.insert(line.tokens[i].text);
  }
  return names;
}

/// The `-D` options as the directives that they stand for.
std::string as_directives(std::string_view options) {
  std::string text;
  for (const std::string_view option : split(options, ' ')) {
    if (!option.starts_with("-D")) continue;
    std::string definition(option.substr(2));
    if (const auto equals = definition.find('='); equals != std::string::npos)
      definition[equals] = ' ';
    text += fmt::format("#define {}\n\n", definition);
  }
  return text;
}

class TextScanner {
 public:
  void read(const RawLine& line) {
    facts_.identifiers.merge(identifiers_in(line, 0));
    facts_.pastes =
        facts_.pastes || std::ranges::count(line.tokens, TokenKind::paste, &RawToken::kind) > 0;
    const std::string directive = line.directive();
    if (directive.starts_with("if") || directive.starts_with("elif")) read_condition(line);
    if (directive == "endif" && !open_.empty()) open_.pop_back();
    if (directive == "define") read_definition(line);
    if (directive == "pragma") facts_.in_pragmas.merge(identifiers_in(line, 2));
    if (std::ranges::count(line.tokens, "_Pragma", &RawToken::text) > 0) read_pragma_operator(line);
  }

  TextFacts finish() {
    add_macros_within(facts_.tested);
    add_macros_within(facts_.in_if);
    facts_.tested.erase("defined");
    facts_.in_if.erase("defined");
    for (const std::string& name : facts_.defined) facts_.defaults.erase(name);
    return std::move(facts_);
  }

 private:
  void add_macros_within(Names& names) {
    for (std::vector<std::string> next(names.begin(), names.end()); !next.empty();) {
      const Names& used = bodies_[next.back()];
      next.pop_back();
      std::ranges::copy_if(used, std::back_inserter(next),
                           [&](const std::string& name) { return names.insert(name).second; });
    }
  }

  void read_condition(const RawLine& line) {
    const Names names = identifiers_in(line, 2);
    facts_.tested.insert(names.begin(), names.end());
    if (line.word(1).starts_with("if")) open_.push_back(names);
    if (line.word(1).ends_with("def")) {
      facts_.in_ifdef.insert(line.word(2));
      return;
    }
    for (std::size_t i = 2; i < line.tokens.size(); ++i) {
      if (line.word(i) == "defined") {
        i += line.word(i + 1) == "(" ? 2U : 1U;
        facts_.in_ifdef.insert(line.word(i));
      } else if (line.tokens[i].kind == TokenKind::identifier) {
        facts_.in_if.insert(line.word(i));
      }
    }
  }

  void read_definition(const RawLine& line) {
    const std::string name = line.word(2);
    std::size_t body = 3;
    Names parameters;
    if (line.word(3) == "(" && line.tokens[3].begin == line.tokens[2].end) {
      for (; body < line.tokens.size() && line.word(body) != ")"; ++body)
        parameters.insert(line.word(body));
    }
    std::ranges::set_difference(identifiers_in(line, body), parameters,
                                std::inserter(bodies_[name], bodies_[name].end()));
    if (open_.empty() || !open_.back().contains(name)) {
      facts_.defined.insert(name);
      return;
    }
    std::string text;
    for (std::size_t i = 3; i < line.tokens.size(); ++i) text += line.word(i);
    facts_.defaults.try_emplace(name, text);
  }

  /// Its operand is a string, or else tokens that a macro makes one of.
  void read_pragma_operator(const RawLine& line) {
    facts_.in_pragmas.merge(identifiers_in(line, 0));
    for (const RawToken& token : line.tokens) {
      if (token.kind != TokenKind::string) continue;
      for_each_line(token.text.substr(1), [&](const RawLine& inner) {
        facts_.in_pragmas.merge(identifiers_in(inner, 0));
      });
    }
  }

  TextFacts facts_;
  std::vector<Names> open_;  ///< what each enclosing conditional tests
  std::map<std::string, Names> bodies_;
};

}  // namespace

TextFacts scan_text(const ScanRequest& request) {
  TextScanner scanner;
  for (const std::string& text : {as_directives(request.options), request.source})
    for_each_line(text, [&](const RawLine& line) { scanner.read(line); });
  return scanner.finish();
}

}  // namespace ndtune::compiler

#include "tuner/model/source_facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "tuner/model/prototype.h"

namespace ndtune {
namespace {

using Tokens = std::span<const Token>;

/// Without either end.
Tokens between(Tokens tokens, std::size_t open, std::size_t close) {
  return tokens.subspan(open + 1, close - open - 1);
}

/// lx, ly or lz if the tokens are just a call of `get_local_id`, or else empty.
std::string local_id_in(Tokens call) {
  const bool plain = call.size() == 4 && call[0].text == "get_local_id";
  const std::size_t d = plain ? std::string_view("012").find(call[2].text) : std::string_view::npos;
  return d == std::string_view::npos ? "" : std::string{'l', "xyz"[d]};
}

}  // namespace

std::string with_options(std::string_view source, std::string_view options) {
  std::string text = fmt::format("{}\n\n", source);
  for (const std::string_view option : split(options, ' ')) {
    if (!option.starts_with("-D")) continue;
    std::string definition(option.substr(2));
    if (const auto equals = definition.find('='); equals != std::string::npos)
      definition[equals] = ' ';
    text += fmt::format("#define {}\n\n", definition);
  }
  return text;
}

std::vector<Tokens> subscripts(const std::vector<Token>& tokens, std::size_t name) {
  std::vector<Tokens> found;
  for (std::size_t open = name + 1; open < tokens.size() && tokens[open].text == "[";) {
    const std::size_t close = closing_bracket(tokens, open);
    found.push_back(between(tokens, open, close));
    open = close + 1;
  }
  return found;
}

SourceFacts::SourceFacts(std::string_view source) : tokens_(tokenize(source)) {
  for (const Token& token : tokens_) {
    if (token.kind == Token::Kind::identifier) identifiers_.insert(token.text);
    pastes_ = pastes_ || (token.text == "#" && !token.starts_line);
  }
}

bool SourceFacts::may_use(const std::string& name) const {
  // `##` can build the name from an identifier that begins it.
  for (std::size_t length = pastes_ ? 1 : name.size(); length <= name.size(); ++length) {
    if (identifiers_.contains(name.substr(0, length))) return true;
  }
  return false;
}

bool SourceFacts::mentions(std::string_view part) const {
  return std::ranges::any_of(
      identifiers_, [&](const std::string& name) { return name.find(part) != std::string::npos; });
}

bool SourceFacts::expects_macro(const std::string& name) const {
  static const std::set<std::string> kBeforeAValue{"return", "case",   "else",    "if",    "elif",
                                                   "ifdef",  "ifndef", "defined", "unroll"};
  bool used = false;
  bool has_default = false;
  for (std::size_t i = 2; i + 2 < tokens_.size(); ++i) {
    if (tokens_[i].text != name) continue;
    const Token& before = tokens_[i - 1];
    const std::string& after = tokens_[i + 1].text;
    has_default = has_default || before.text == "ifndef" || before.text == "defined" ||
                  tokens_[i - 2].text == "defined";
    const bool in_macro = tokens_[i].starts_line || tokens_[i - 2].text == "define";
    const bool after_a_type = before.kind == Token::Kind::identifier && !in_macro &&
                              !kBeforeAValue.contains(before.text) &&
                              (before.text != "define" || !has_default);
    if (after_a_type || before.text == "." || after == "[" ||
        (after == "=" && tokens_[i + 2].text != "="))
      return false;
    used = true;
  }
  // A macro's own parameter needs no definition either.
  return used && std::ranges::none_of(Outline(tokens_).macros, [&](const Outline::Macro& macro) {
           const Tokens parameters =
               macro.takes_arguments
                   ? between(tokens_, macro.name + 1, closing_bracket(tokens_, macro.name + 1))
                   : Tokens();
           return std::ranges::count(parameters, name, &Token::text) > 0;
         });
}

std::string SourceFacts::expand(std::span<const Token> tokens, const std::vector<std::string>& keep,
                                int& fuel) const {
  std::string text;
  for (const Token& token : tokens) {
    const std::string& word = token.text;
    std::vector<std::size_t> definitions;
    if (token.kind == Token::Kind::identifier && std::ranges::find(keep, word) == keep.end() &&
        --fuel > 0) {
      for (std::size_t j = 2; j < tokens_.size(); ++j) {
        if (tokens_[j].text == word && tokens_[j - 1].text == "define") definitions.push_back(j);
      }
    }
    text += definitions.size() == 1
                ? expand(between(tokens_, definitions[0], end_of_line(tokens_, definitions[0])),
                         keep, fuel)
                : word;
  }
  return text;
}

std::optional<std::vector<std::string>> SourceFacts::required_group(
    const std::string& entry, const std::vector<std::string>& keep) const {
  // The attribute counts if it and the entry's name stand in one declaration.
  std::size_t attribute = 0;
  bool named = false;
  for (std::size_t i = 0; i + 1 < tokens_.size() && (!named || attribute == 0); ++i) {
    const std::string& word = tokens_[i].text;
    if (starts_directive(tokens_[i])) {
      i = end_of_line(tokens_, i) - 1;
    } else if (word == ";" || word == "{" || word == "}") {
      attribute = 0;
      named = false;
    } else if (tokens_[i + 1].text == "(") {
      named = named || word == entry;
      if (word == "reqd_work_group_size") attribute = i + 1;
    }
  }
  if (!named || attribute == 0) return std::nullopt;

  std::vector<std::string> operands;
  int fuel = 64;
  const std::size_t close = closing_bracket(tokens_, attribute);
  for (std::size_t first = attribute + 1, i = first; i <= close && i < tokens_.size(); ++i) {
    if (tokens_[i].text == "(") {
      i = closing_bracket(tokens_, i);
    } else if (i == close || tokens_[i].text == ",") {
      operands.push_back(expand(between(tokens_, first - 1, i), keep, fuel));
      first = i + 1;
    }
  }
  return operands;
}

std::vector<std::string> SourceFacts::local_array_bounds(
    const std::string& entry, const std::vector<std::string>& keep) const {
  const std::vector<Prototype> kernels = find_kernels(tokens_);
  const auto kernel = std::ranges::find(kernels, entry, &Prototype::name);
  if (kernel == kernels.end()) return {};
  const std::vector<Token>& body = kernel->body;
  std::map<std::string, std::string> ids;
  std::map<std::string, std::vector<Tokens>> arrays;
  std::vector<std::string> bounds;
  // Only statements that every item runs count: none inside a block, and none after a directive or
  // a return.
  for (std::size_t i = 1; i + 6 < body.size() && body[i].text != "#" && body[i].text != "return";
       ++i) {
    const std::string& word = body[i].text;
    if (word == "{" || word == "(") {
      i = closing_bracket(body, i);
    } else if (word == "__local" || word == "local") {
      arrays[body[i + 2].text] = subscripts(body, i + 2);
    } else if (body[i + 1].text == "=") {
      const bool whole = body[i + 6].text == ";" || body[i + 6].text == ",";
      ids[word] = whole ? local_id_in(between(body, i + 1, i + 6)) : "";
    } else if (arrays.contains(word) && (body[i - 1].text == ";" || body[i - 1].text == "}")) {
      const std::vector<Tokens> indices = subscripts(body, i);
      for (std::size_t d = 0; d < std::min(indices.size(), arrays[word].size()); ++d) {
        const std::string id =
            indices[d].size() == 1 ? ids[indices[d][0].text] : local_id_in(indices[d]);
        int fuel = 64;
        if (!id.empty())
          bounds.push_back(fmt::format("{} <= ({})", id, expand(arrays[word][d], keep, fuel)));
      }
    }
  }
  return bounds;
}

}  // namespace ndtune

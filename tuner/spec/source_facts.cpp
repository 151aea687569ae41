#include "tuner/spec/source_facts.h"

#include <algorithm>

namespace ndtune {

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

std::string SourceFacts::expand(std::size_t first, std::size_t last,
                                const std::vector<std::string>& keep, int& fuel) const {
  std::string text;
  for (std::size_t i = first; i < last; ++i) {
    const std::string& word = tokens_[i].text;
    std::vector<std::size_t> definitions;
    if (tokens_[i].kind == Token::Kind::identifier && std::ranges::find(keep, word) == keep.end() &&
        --fuel > 0) {
      for (std::size_t j = 2; j < tokens_.size(); ++j) {
        if (tokens_[j].text == word && tokens_[j - 1].text == "define") definitions.push_back(j);
      }
    }
    text += definitions.size() == 1
                ? expand(definitions[0] + 1, end_of_line(tokens_, definitions[0]), keep, fuel)
                : word;
  }
  return text;
}

std::optional<std::vector<std::string>> SourceFacts::required_group(
    const std::string& entry, const std::vector<std::string>& keep) const {
  // The attribute counts if it and the entry's name stand in one declaration.
  std::size_t attribute = 0;
  bool named = false;
  for (std::size_t i = 0; i + 1 < tokens_.size() && !(named && attribute != 0); ++i) {
    const std::string& word = tokens_[i].text;
    if (word == "#" && tokens_[i].starts_line) {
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
      operands.push_back(expand(first, i, keep, fuel));
      first = i + 1;
    }
  }
  return operands;
}

}  // namespace ndtune

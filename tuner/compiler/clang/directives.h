#pragma once

// A text as Clang's lexer sees it before preprocessing, with every branch of every `#if`.

#include <functional>
#include <string>
#include <vector>

namespace ndtune::compiler {

struct RawToken {
  enum class Kind : std::uint8_t { identifier, hash, paste, string, other };

  Kind kind = Kind::other;
  std::string text;  ///< without line splices
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// The tokens of one line, with its continuations.
struct RawLine {
  std::vector<RawToken> tokens;

  /// Such as "include". Empty if the line is no directive.
  [[nodiscard]] std::string directive() const {
    return tokens.front().kind == RawToken::Kind::hash ? word(1) : "";
  }
  [[nodiscard]] std::string word(std::size_t i) const {
    return i < tokens.size() ? tokens[i].text : "";
  }
};

/// Calls `visit` with each line that has a token.
void for_each_line(const std::string& text, const std::function<void(const RawLine&)>& visit);

}  // namespace ndtune::compiler

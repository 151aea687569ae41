#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ndtune {

/// A preprocessing token of OpenCL C.
struct Token {
  enum class Kind : std::uint8_t { identifier, number, literal, punctuator };

  Kind kind = Kind::punctuator;
  std::string text;       ///< with spliced lines joined, and no digraphs
  std::size_t begin = 0;  ///< the range in the source
  std::size_t end = 0;
  bool starts_line = false;  ///< the first of its logical line, so a `#` here is a directive
};

/// Splits source as a compiler's first phases would. Comments are dropped; nothing is expanded.
/// Punctuators are single characters. Accepts any bytes.
std::vector<Token> tokenize(std::string_view source);

inline bool starts_directive(const Token& token) { return token.starts_line && token.text == "#"; }

/// The index just past the logical line on which `tokens[first]` stands.
std::size_t end_of_line(const std::vector<Token>& tokens, std::size_t first);

/// The index of the bracket that closes `tokens[open]`, or `tokens.size()`.
std::size_t closing_bracket(const std::vector<Token>& tokens, std::size_t open);

}  // namespace ndtune

#include "tuner/model/tokens.h"

#include <cctype>

namespace ndtune {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '$' || byte >= 0x80;
}

/// Reads characters with line splices removed. Trigraphs count where they spell `#`, `\` or a
/// bracket, since those could hide a directive or a function.
class Reader {
 public:
  explicit Reader(std::string_view source) : source_(source) { skip_splices(); }

  [[nodiscard]] bool done() const { return at_ >= source_.size(); }
  [[nodiscard]] std::size_t position() const { return at_; }
  [[nodiscard]] char peek() const {
    if (done()) return '\0';
    if (source_[at_] != '?') return source_[at_];
    const std::string_view three = source_.substr(at_, 3);
    const auto which = three.size() == 3 && three[1] == '?'
                           ? std::string_view("=/<>()").find(three[2])
                           : std::string_view::npos;
    return which == std::string_view::npos ? '?' : "#\\{}[]"[which];
  }
  char next() {
    const char c = peek();
    if (!done()) at_ += width();
    skip_splices();
    return c;
  }
  bool take(char c) {
    if (done() || peek() != c) return false;
    next();
    return true;
  }

 private:
  [[nodiscard]] std::size_t width() const { return peek() == source_[at_] ? 1 : 3; }
  void skip_splices() {
    while (peek() == '\\') {
      const auto after = source_.find_first_not_of(" \t\f\v", at_ + width());
      if (after == std::string_view::npos || source_[after] != '\n') return;
      at_ = after + 1;
    }
  }

  std::string_view source_;
  std::size_t at_ = 0;
};

/// Skips a comment whose first `/` has been read. False if there is none.
bool skip_comment(Reader& in) {
  if (in.take('/')) {
    while (!in.done() && in.peek() != '\n') in.next();
    return true;
  }
  if (!in.take('*')) return false;
  while (!in.done()) {
    if (in.next() == '*' && in.take('/')) break;
  }
  return true;
}

/// Completes a token whose first character has been read.
void read_rest(Reader& in, Token& token) {
  const char first = token.text[0];
  if (is_digit(first) || (first == '.' && is_digit(in.peek()))) {
    token.kind = Token::Kind::number;
    const auto signs_exponent = [&] {
      return (in.peek() == '+' || in.peek() == '-') &&
             std::string_view("eEpP").find(token.text.back()) != std::string_view::npos;
    };
    while (is_word(in.peek()) || in.peek() == '.' || signs_exponent()) token.text += in.next();
  } else if (is_word(first)) {
    token.kind = Token::Kind::identifier;
    while (is_word(in.peek())) token.text += in.next();
  } else if (first == '"' || first == '\'') {
    token.kind = Token::Kind::literal;
    while (!in.done() && in.peek() != '\n') {
      const char c = in.next();
      token.text += c;
      if (c == first) break;
      if (c == '\\' && in.peek() != '\n') token.text += in.next();
    }
  } else {
    for (const std::string_view digraph : {"%:#", "<%{", "%>}", "<:[", ":>]"}) {
      if (token.text[0] == digraph[0] && in.take(digraph[1])) token.text[0] = digraph[2];
    }
  }
}

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  bool starts_line = true;
  for (Reader in(source); !in.done();) {
    const std::size_t begin = in.position();
    const char c = in.next();
    if (c == '\n') starts_line = true;
    if (std::isspace(static_cast<unsigned char>(c)) != 0 || (c == '/' && skip_comment(in)))
      continue;
    Token token{.text = {c}, .begin = begin, .starts_line = starts_line};
    read_rest(in, token);
    token.end = in.position();
    tokens.push_back(std::move(token));
    starts_line = false;
  }
  return tokens;
}

std::size_t end_of_line(const std::vector<Token>& tokens, std::size_t first) {
  std::size_t end = first + 1;
  while (end < tokens.size() && !tokens[end].starts_line) ++end;
  return end;
}

std::size_t closing_bracket(const std::vector<Token>& tokens, std::size_t open) {
  int depth = 0;
  for (std::size_t i = open; i < tokens.size(); ++i) {
    const std::string& text = tokens[i].text;
    if (text == "(" || text == "{" || text == "[") ++depth;
    if ((text == ")" || text == "}" || text == "]") && --depth == 0) return i;
  }
  return tokens.size();
}

}  // namespace ndtune

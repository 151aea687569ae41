#include "tuner/exchange/python_syntax.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "tuner/base/error.h"
#include "tuner/base/text.h"

namespace ndtune {
namespace {

using Kind = PythonNode::Kind;
using Nodes = std::vector<PythonNode>;

constexpr std::size_t kLongestText = 65536;
constexpr int kDeepest = 200;

bool is_word_part(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; }
bool is_number(std::string_view token) {
  return !token.empty() &&
         (std::isdigit(static_cast<unsigned char>(token[0])) != 0 || token[0] == '.');
}

std::size_t token_length(std::string_view rest) {
  for (const std::string_view pair : {"**", "//", "<<", ">>", "<=", ">=", "==", "!="}) {
    if (rest.starts_with(pair)) return 2;
  }
  std::size_t length = 0;
  const auto is_exponent_sign = [&] {
    return is_number(rest) && !rest.starts_with("0x") && length > 0 &&
           (rest[length - 1] | ' ') == 'e' && (rest[length] == '-' || rest[length] == '+');
  };
  while (length < rest.size() &&
         (is_word_part(static_cast<unsigned char>(rest[length])) || is_exponent_sign())) {
    ++length;
  }
  return std::max<std::size_t>(length, 1);
}

/// Precedence climbing, with the levels of Python's grammar.
class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(trim(text)) {}

  PythonNode run() { return sequence(""); }

 private:
  enum Level : std::uint8_t {
    kOr = 1,
    kAnd = 2,
    kNot = 3,
    kCompare = 4,
    kBitOr = 5,
    kUnary = 11,
    kPower = 12
  };

  static int level_of(std::string_view token) {
    // clang-format off
    constexpr std::array<std::pair<std::string_view, int>, 22> kLevels{{
        {"or", kOr}, {"and", kAnd}, {"<", kCompare}, {"<=", kCompare}, {">", kCompare},
        {">=", kCompare}, {"==", kCompare}, {"!=", kCompare}, {"in", kCompare}, {"not", kCompare},
        {"|", kBitOr}, {"^", 6}, {"&", 7}, {"<<", 8}, {">>", 8}, {"+", 9}, {"-", 9}, {"*", 10},
        {"/", 10}, {"//", 10}, {"%", 10}, {"**", kPower}}};
    // clang-format on
    const auto* found = std::ranges::find(kLevels, token, [](const auto& e) { return e.first; });
    return found == kLevels.end() ? 0 : found->second;
  }

  [[nodiscard]] std::string_view peek() const { return rest_.substr(0, token_length(rest_)); }
  std::string next() {
    std::string token(peek());
    rest_ = trim(rest_.substr(token.size()));
    return token;
  }
  bool take(std::string_view token) {
    if (peek() != token) return false;
    next();
    return true;
  }
  void require(std::string_view token) {
    if (!take(token)) unexpected();
  }
  [[noreturn]] void unexpected() const {
    if (rest_.empty()) fail("it ends too early");
    if (rest_[0] == '"' || rest_[0] == '\'') fail("strings are not supported");
    fail("{} is not supported there", quote(rest_));
  }

  static PythonNode make(Kind kind, std::string text, Nodes operands) {
    int height = 0;
    for (const PythonNode& operand : operands) height = std::max(height, operand.height);
    if (height == kDeepest) fail("it is nested more than {} levels deep", kDeepest);
    return {kind, std::move(text), std::move(operands), height + 1};
  }
  template <typename... Operands>
  static Nodes nodes(Operands... operands) {
    Nodes list;
    (list.push_back(std::move(operands)), ...);
    return list;
  }

  template <typename Rule>
  PythonNode nested(Rule rule) {
    if (++depth_ > kDeepest) fail("it is nested more than {} levels deep", kDeepest);
    PythonNode node = rule();
    --depth_;
    return node;
  }

  PythonNode conditional() {
    PythonNode yes = binary(kOr);
    if (!take("if")) return yes;
    PythonNode condition = binary(kOr);
    require("else");
    return make(Kind::operation, "if",
                nodes(std::move(condition), std::move(yes), nested([&] { return conditional(); })));
  }

  PythonNode binary(int least) {
    PythonNode left = nested([&] { return prefixed(least); });
    for (int level = level_of(peek()); level >= least; level = level_of(peek())) {
      if (level == kCompare) {
        left = comparison(std::move(left));
        continue;
      }
      std::string op = next();
      PythonNode right = nested([&] { return binary(level == kPower ? kUnary : level + 1); });
      left = make(Kind::operation, std::move(op), nodes(std::move(left), std::move(right)));
    }
    return left;
  }

  PythonNode comparison(PythonNode first) {
    Nodes chain = nodes(std::move(first));
    while (level_of(peek()) == kCompare) {
      chain.push_back({Kind::name, next()});
      if (chain.back().text == "not") require("in");
      chain.push_back(binary(kBitOr));
    }
    return make(Kind::comparison, "", std::move(chain));
  }

  PythonNode prefixed(int least) {
    if (least <= kNot && take("not")) return make(Kind::operation, "not", nodes(binary(kNot)));
    if (peek() == "-" || peek() == "+" || peek() == "~") {
      std::string op = next();
      return make(Kind::operation, std::move(op), nodes(binary(kUnary)));
    }
    PythonNode node = atom();
    while (take("["))
      node = make(Kind::operation, "[", nodes(std::move(node), sequence("]", false)));
    return node;
  }

  PythonNode atom() {
    if (take("(")) return sequence(")");
    if (take("[")) return sequence("]", true);
    if (take("{")) return sequence("}", true);
    if (is_number(peek())) return {Kind::number, next()};
    if (rest_.empty() || !is_word_part(static_cast<unsigned char>(rest_[0])) || peek() == "lambda")
      unexpected();
    std::string name = next();
    if (!take("(")) return {Kind::name, std::move(name)};
    PythonNode arguments = sequence(")", true);
    return make(
        Kind::call, std::move(name),
        arguments.kind == Kind::list ? std::move(arguments.operands) : nodes(std::move(arguments)));
  }

  /// What stands before `close`. Unless `is_list`, one item without a comma is just that item.
  PythonNode sequence(std::string_view close, bool is_list = false) {
    Nodes items;
    while (!take(close)) {
      items.push_back(conditional());
      if (items.size() == 1 && peek() == "for") return comprehension(std::move(items), close);
      if (take(",")) {
        is_list = true;
      } else if (peek() != close) {
        unexpected();
      }
    }
    if (items.size() == 1 && !is_list) return std::move(items.front());
    return make(Kind::list, "", std::move(items));
  }

  PythonNode comprehension(Nodes parts, std::string_view close) {
    while (!take(close)) {
      if (parts.size() == 16) fail("a comprehension has too many clauses");
      if (take("if")) {
        parts.push_back(make(Kind::if_clause, "", nodes(binary(kOr))));
        continue;
      }
      require("for");
      if (!is_identifier(peek())) unexpected();
      std::string variable = next();
      require("in");
      parts.push_back(make(Kind::for_clause, std::move(variable), nodes(binary(kOr))));
    }
    return make(Kind::comprehension, "", std::move(parts));
  }

  std::string_view rest_;
  int depth_ = 0;
};

}  // namespace

PythonNode parse_python(std::string_view text) {
  if (text.size() > kLongestText) fail("it is over {} characters long", kLongestText);
  return Parser(text).run();
}

}  // namespace ndtune

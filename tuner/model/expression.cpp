#include "tuner/model/expression.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>

#include "tuner/base/error.h"
#include "tuner/base/text.h"

namespace ndtune {

// clang-format off
enum class Expression::Op : std::uint8_t {
  constant, variable, conditional, logical_or, logical_and,
  bit_or, bit_xor, bit_and, equal, unequal, less_equal, greater_equal, shift_left, shift_right,
  less, greater, add, subtract, multiply, divide, remainder, min, max, ceil_div, round_up, is_pow2
};
// clang-format on

/// Precedence climbing. Unary operators are written as binary ones with a constant.
class Expression::Parser {
 public:
  Parser(std::string_view text, const std::vector<std::string>& variables)
      : text_(text), rest_(trim(text)), variables_(variables) {}

  std::vector<Node> run() {
    conditional();
    if (!rest_.empty()) reject(fmt::format("unexpected {}", quote(rest_)));
    return std::move(nodes_);
  }

 private:
  using Index = std::uint32_t;
  struct Binary {
    std::string_view spelling;
    Op op;
    int precedence;
  };
  // Longer spellings come before their prefixes.
  // clang-format off
  static constexpr std::array<Binary, 18> kBinary{{
      {"||", Op::logical_or, 1}, {"&&", Op::logical_and, 2}, {"|", Op::bit_or, 3},
      {"^", Op::bit_xor, 4}, {"&", Op::bit_and, 5}, {"==", Op::equal, 6}, {"!=", Op::unequal, 6},
      {"<<", Op::shift_left, 8}, {">>", Op::shift_right, 8}, {"<=", Op::less_equal, 7},
      {">=", Op::greater_equal, 7}, {"<", Op::less, 7}, {">", Op::greater, 7}, {"+", Op::add, 9},
      {"-", Op::subtract, 9}, {"*", Op::multiply, 10}, {"/", Op::divide, 10},
      {"%", Op::remainder, 10}}};
  // clang-format on
  static constexpr std::size_t kMostNodes = 1000;
  static constexpr int kDeepest = 128;

  [[noreturn]] void reject(std::string_view problem) const {
    fail("in the expression {}: {}", quote(text_), problem);
  }

  bool take(std::string_view spelling) {
    if (!rest_.starts_with(spelling)) return false;
    rest_ = trim(rest_.substr(spelling.size()));
    return true;
  }

  void require(std::string_view spelling) {
    if (take(spelling)) return;
    reject(
        fmt::format("expected \"{}\" at {}", spelling, rest_.empty() ? "the end" : quote(rest_)));
  }

  Index add(const Node& node) {
    if (nodes_.size() == kMostNodes) reject(fmt::format("more than {} terms", kMostNodes));
    nodes_.push_back(node);
    return static_cast<Index>(nodes_.size() - 1);
  }
  Index constant(std::int64_t value) { return add({Op::constant, value}); }
  Index combine(Op op, Index a, Index b, Index c) {
    return add(
        {op,
         0,
         {a, b, c},
         nodes_[a].uses | nodes_[b].uses | nodes_[c].uses,
         1 + nodes_[a].terms + (b != a ? nodes_[b].terms : 0) + (c != b ? nodes_[c].terms : 0)});
  }
  Index combine(Op op, Index a, Index b) { return combine(op, a, b, b); }

  template <typename Rule>
  Index nested(Rule rule) {
    if (++depth_ > kDeepest) reject("nested too deeply");
    const Index result = (this->*rule)();
    --depth_;
    return result;
  }

  Index conditional() {
    const Index condition = binary(1);
    if (!take("?")) return condition;
    const Index yes = nested(&Parser::conditional);
    require(":");
    return combine(Op::conditional, condition, yes, nested(&Parser::conditional));
  }

  Index binary(int least_precedence) {
    Index left = unary();
    while (true) {
      const auto* found = std::ranges::find_if(
          kBinary, [&](const Binary& b) { return rest_.starts_with(b.spelling); });
      if (found == kBinary.end() || found->precedence < least_precedence) return left;
      take(found->spelling);
      left = combine(found->op, left, binary(found->precedence + 1));
    }
  }

  Index prefixed(Op op, std::int64_t left) {
    const Index first = constant(left);
    return combine(op, first, nested(&Parser::unary));
  }

  Index unary() {
    if (take("-")) return prefixed(Op::subtract, 0);
    if (take("+")) return prefixed(Op::add, 0);
    if (take("!")) return prefixed(Op::equal, 0);
    if (take("~")) return prefixed(Op::bit_xor, -1);
    if (take("(")) {
      const Index inner = nested(&Parser::conditional);
      require(")");
      return inner;
    }
    const auto* end = std::ranges::find_if_not(
        rest_, [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '.'; });
    const std::string_view word(rest_.begin(), end);
    if (word.empty()) {
      reject(rest_.empty() ? "it ends too early" : fmt::format("unexpected {}", quote(rest_)));
    }
    take(word);
    if (!is_identifier(word)) return number(word);
    return take("(") ? call(word) : variable(word);
  }

  Index number(std::string_view word) {
    if (const auto value = parse_integer(word)) return constant(*value);
    std::int64_t value = 0;
    if (word.starts_with("0x")) {
      const auto [stop, error] = std::from_chars(word.begin() + 2, word.end(), value, 16);
      if (error == std::errc{} && stop == word.end()) return constant(value);
    }
    reject(fmt::format("{} is not a whole number that fits 64 bits", quote(word)));
  }

  Index variable(std::string_view name) {
    const auto found = std::ranges::find(variables_, name);
    if (found == variables_.end()) {
      reject(fmt::format("unknown name {}; {}", quote(name), suggest(name, variables_)));
    }
    const auto index = found - variables_.begin();
    return add({Op::variable, index, {}, VariableSet{1} << index});
  }

  Index call(std::string_view name) {
    // In the order of Op, from Op::min.
    const std::vector<std::string> functions{"min", "max", "ceil_div", "round_up", "is_pow2"};
    const auto found = std::ranges::find(functions, name);
    if (found == functions.end()) {
      reject(fmt::format("unknown function {}; {}", quote(name), suggest(name, functions)));
    }
    const auto op = static_cast<Op>(static_cast<int>(Op::min) + (found - functions.begin()));
    const Index first = nested(&Parser::conditional);
    Index second = first;
    if (op != Op::is_pow2) {
      require(",");
      second = nested(&Parser::conditional);
    }
    require(")");
    return combine(op, first, second);
  }

  std::string_view text_;
  std::string_view rest_;
  const std::vector<std::string>& variables_;
  std::vector<Node> nodes_;
  int depth_ = 0;
};

Expression::Expression(std::int64_t constant)
    : nodes_{{Op::constant, constant}}, text_(std::to_string(constant)) {}

Expression Expression::parse(std::string_view text, const std::vector<std::string>& variables) {
  Expression result;
  result.nodes_ = Parser(text, variables).run();
  result.text_ = text;
  return result;
}

std::vector<std::int64_t> Expression::constants() const {
  std::vector<std::int64_t> values;
  for (const Node& node : nodes_) {
    if (node.op == Op::constant) values.push_back(node.value);
  }
  return values;
}

std::vector<Expression> Expression::conjuncts() const {
  const Node& root = nodes_.back();
  if (root.op != Op::logical_and) return {*this};
  std::vector<Expression> result;
  for (const std::uint32_t operand : {root.operands[0], root.operands[1]}) {
    Expression part = *this;
    part.nodes_.resize(operand + 1);
    std::ranges::move(part.conjuncts(), std::back_inserter(result));
  }
  return result;
}

std::optional<std::int64_t> Expression::apply(Op op, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  const auto unless = [&](bool overflow) {
    return overflow ? std::nullopt : std::optional(result);
  };
  const bool divisible = b != 0 && (a != INT64_MIN || b != -1);
  // clang-format off
  switch (op) {
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::bit_and: return a & b;
    case Op::equal: return a == b;
    case Op::unequal: return a != b;
    case Op::less_equal: return a <= b;
    case Op::greater_equal: return a >= b;
    case Op::less: return a < b;
    case Op::greater: return a > b;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::is_pow2: return a > 0 && std::has_single_bit(static_cast<std::uint64_t>(a));
    case Op::add: return unless(__builtin_add_overflow(a, b, &result));
    case Op::subtract: return unless(__builtin_sub_overflow(a, b, &result));
    case Op::multiply: return unless(__builtin_mul_overflow(a, b, &result));
    case Op::divide: return divisible ? std::optional(a / b) : std::nullopt;
    case Op::remainder: return divisible ? std::optional(a % b) : std::nullopt;
    case Op::shift_left:
      return b < 0 || b > 62 ? std::nullopt : apply(Op::multiply, a, std::int64_t{1} << b);
    case Op::shift_right: return b < 0 || b > 63 ? std::nullopt : std::optional(a >> b);
    case Op::ceil_div: return b > 0 ? std::optional(a / b + (a % b > 0 ? 1 : 0)) : std::nullopt;
    case Op::round_up: {
      const auto times = apply(Op::ceil_div, a, b);
      return times ? apply(Op::multiply, *times, b) : std::nullopt;
    }
    default: return b != 0;  // && and ||, when the left side did not decide
  }
  // clang-format on
}

std::optional<std::int64_t> Expression::evaluate(const Node& node, const Bindings& bindings) const {
  if (node.op == Op::constant) return node.value;
  if (node.op == Op::variable) return bindings[static_cast<std::size_t>(node.value)];
  const auto left = evaluate(nodes_[node.operands[0]], bindings);
  if (!left) return std::nullopt;
  if (node.op == Op::conditional)
    return evaluate(nodes_[node.operands[*left != 0 ? 1 : 2]], bindings);
  if (node.op == Op::logical_and && *left == 0) return 0;
  if (node.op == Op::logical_or && *left != 0) return 1;
  if (node.op == Op::is_pow2) return apply(node.op, *left, 0);
  const auto right = evaluate(nodes_[node.operands[1]], bindings);
  return right ? apply(node.op, *left, *right) : std::nullopt;
}

}  // namespace ndtune

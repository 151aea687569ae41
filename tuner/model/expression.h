#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ndtune {

inline constexpr std::size_t kMostVariables = 64;

/// The value of each variable, in the order of the names given to `Expression::parse`.
using Bindings = std::array<std::int64_t, kMostVariables>;

/// A set of variables, one bit each.
using VariableSet = std::uint64_t;

/// Checked 64-bit integer arithmetic with C's operators. Immutable, so safe to share.
class Expression {
 public:
  explicit Expression(std::int64_t constant = 0);

  /// Throws InputError for bad syntax, an unknown name or more than 1000 terms.
  static Expression parse(std::string_view text, const std::vector<std::string>& variables);

  /// Empty on overflow, division by zero or a shift out of range.
  [[nodiscard]] std::optional<std::int64_t> evaluate(const Bindings& bindings) const {
    return evaluate(nodes_.back(), bindings);
  }
  [[nodiscard]] bool holds(const Bindings& bindings) const {
    return evaluate(bindings).value_or(0) != 0;
  }
  /// The operands of a chain of `&&`, which together hold when this does.
  [[nodiscard]] std::vector<Expression> conjuncts() const;
  [[nodiscard]] VariableSet uses() const { return nodes_.back().uses; }
  /// The numbers that are written in it.
  [[nodiscard]] std::vector<std::int64_t> constants() const;
  /// Roughly what evaluating it costs.
  [[nodiscard]] std::int64_t terms() const { return nodes_.back().terms; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  class Parser;
  enum class Op : std::uint8_t;
  struct Node {
    Op op{};
    std::int64_t value = 0;                   ///< a constant, or a variable's index
    std::array<std::uint32_t, 3> operands{};  ///< indices of earlier nodes
    VariableSet uses = 0;
    std::int64_t terms = 1;
  };

  static std::optional<std::int64_t> apply(Op op, std::int64_t a, std::int64_t b);
  [[nodiscard]] std::optional<std::int64_t> evaluate(const Node& node,
                                                     const Bindings& bindings) const;

  std::vector<Node> nodes_;  ///< the last is the root
  std::string text_;
};

}  // namespace ndtune

#pragma once

// Python's arithmetic, written out in our expressions. Whatever is constant is worked out at once.
// All of it throws InputError for what cannot be written.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ndtune {

/// A whole number: an expression of ours that needs no brackets round it.
struct Term {
  /// What is known of its value.
  enum class Sign : std::uint8_t { any, not_negative, positive };

  std::string text;
  Sign sign = Sign::any;
  std::optional<std::int64_t> constant = {};
  bool is_flag = false;  ///< it is 0 or 1

  static Term of(std::int64_t value);
};

/// Our expressions have no reals, so true division and decimals are kept exact.
struct Fraction {
  Term top;
  Term bottom = Term::of(1);  ///< positive

  [[nodiscard]] bool is_whole() const { return bottom.constant == 1; }
};

/// A literal such as 12, 0x10, 1_000, 0.5 or 1e6.
Fraction read_literal(std::string text);

/// `op` is one of C's, with C's meaning.
Term combine(const Term& a, std::string_view op, const Term& b);
/// `op` is one of Python's arithmetic, bitwise or comparing operators, with Python's meaning.
Fraction calculate(const Fraction& a, std::string_view op, const Fraction& b);

/// 1 if it is not zero, else 0.
Term truth(const Fraction& value);
Fraction choose(const Term& condition, const Fraction& yes, const Fraction& no);
/// `function` is min or max.
Fraction extreme(std::string_view function, const Fraction& a, const Fraction& b);
/// Rounded towards zero, as by `int`.
Term truncated(const Fraction& value);

}  // namespace ndtune

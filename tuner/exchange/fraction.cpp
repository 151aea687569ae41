#include "tuner/exchange/fraction.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "tuner/base/error.h"
#include "tuner/base/text.h"
#include "tuner/model/expression.h"

namespace ndtune {
namespace {

using Sign = Term::Sign;

constexpr std::size_t kLongestTerm = 32768;

bool is_comparison(std::string_view op) {
  return op == "==" || op == "!=" || op == "<" || op == "<=" || op == ">" || op == ">=";
}

/// A constant that overflows or divides by zero stays as text, since it may never be reached.
Term make(std::string text, Sign sign, bool is_constant, bool is_flag = false) {
  if (text.size() > kLongestTerm) fail("it is too long once it is written out in whole numbers");
  if (is_constant) {
    if (const auto value = Expression::parse(text, {}).evaluate({})) return Term::of(*value);
  }
  return {std::move(text), sign, std::nullopt, is_flag};
}

Sign sign_of(const Term& a, std::string_view op, const Term& b) {
  if (op == "-") return Sign::any;
  if (op == "+" && std::min(a.sign, b.sign) != Sign::any) return std::max(a.sign, b.sign);
  if (op == "*") return std::min(a.sign, b.sign);
  return std::min({a.sign, b.sign, Sign::not_negative});
}

Term times(const Term& a, const Term& b) { return combine(a, "*", b); }
Term negative(const Term& a) { return combine(Term::of(0), "-", a); }

Term call(std::string_view function, const Term& a, const Term& b, Sign sign) {
  return make(fmt::format("{}({}, {})", function, a.text, b.text), sign, a.constant && b.constant);
}

/// With the sign of the divisor, where C gives it that of the dividend.
Term modulo(const Term& a, const Term& b) {
  Term remainder = combine(a, "%", b);
  if (a.sign != Sign::any && b.sign != Sign::any) return remainder;
  Term result = combine(combine(remainder, "+", b), "%", b);
  if (b.sign != Sign::any) result.sign = std::max(result.sign, Sign::not_negative);
  return result;
}

Term floor_divide(const Term& a, const Term& b) {
  if (b.sign == Sign::any) return combine(combine(a, "-", modulo(a, b)), "/", b);
  if (a.sign != Sign::any) return combine(a, "/", b);
  return negative(call("ceil_div", negative(a), b, Sign::any));
}

/// In lowest terms, if it is constant.
Fraction reduced(Term top, Term bottom) {
  if (top.constant && bottom.constant && *top.constant != INT64_MIN) {
    const std::int64_t common = std::gcd(*top.constant, *bottom.constant);
    return {Term::of(*top.constant / common), Term::of(*bottom.constant / common)};
  }
  bottom.sign = Sign::positive;
  return {std::move(top), std::move(bottom)};
}

Fraction divide(const Term& a, const Term& b) {
  if (b.sign == Sign::positive) return reduced(a, b);
  const Term sign = combine(b, "/", call("max", b, negative(b), Sign::any));  // fails for zero
  return reduced(times(a, sign), times(b, sign));
}

const Term& whole(const Fraction& value, std::string_view op) {
  if (!value.is_whole()) fail("{} takes whole numbers", op);
  return value.top;
}

Fraction power(const Fraction& base, const Term& exponent) {
  if (exponent.constant && *exponent.constant >= -64 && *exponent.constant <= 64) {
    Fraction result{Term::of(1)};
    for (std::int64_t i = 0; i < std::abs(*exponent.constant); ++i)
      result = calculate(result, *exponent.constant < 0 ? "/" : "*", base);
    return result;
  }
  const auto value =
      static_cast<std::uint64_t>(base.is_whole() ? base.top.constant.value_or(0) : 0);
  if (!std::has_single_bit(value) || base.top.sign != Sign::positive)
    fail("** needs a constant exponent of at most 64, or a power of two as its base");
  const auto raised = [&](const Term& to) {
    Term result = combine(Term::of(1), "<<", times(to, Term::of(std::countr_zero(value))));
    result.sign = Sign::positive;
    return result;
  };
  if (exponent.sign != Sign::any) return {raised(exponent)};
  return {raised(call("max", exponent, Term::of(0), Sign::any)),
          raised(call("max", negative(exponent), Term::of(0), Sign::any))};
}

}  // namespace

Term Term::of(std::int64_t value) {
  if (value == INT64_MIN) fail("a number does not fit 64 bits");
  if (value < 0) return {fmt::format("({})", value), Sign::any, value};
  return {std::to_string(value), value > 0 ? Sign::positive : Sign::not_negative, value, value < 2};
}

Fraction read_literal(std::string text) {
  std::erase(text, '_');
  text = lowercase(text);
  if (text.starts_with("0x")) return {make(text, Sign::not_negative, true)};
  const auto e = std::min(text.find('e'), text.size());
  std::string digits = text.substr(0, e);
  const auto point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  const auto value = parse_integer(digits);
  const auto exponent =
      e == text.size() ? 0 : parse_integer(text.substr(e + (text[e + 1] == '+' ? 2 : 1)));
  if (!value || !exponent || digits.find('.') != std::string::npos || *exponent < -18 ||
      *exponent > 18)
    fail("{} is not a number that fits 64 bits", quote(text));
  const Term scale = Term::of(*exponent - static_cast<std::int64_t>(digits.size() - point));
  return calculate({Term::of(*value)}, "*", power({Term::of(10)}, scale));
}

Term combine(const Term& a, std::string_view op, const Term& b) {
  if (op == "*" && a.constant == 1) return b;
  if ((op == "*" || op == "/") && b.constant == 1) return a;
  if (op == "&&" || op == "||") {
    if (a.constant) return (*a.constant != 0) == (op == "&&") ? truth({b}) : truth({a});
  }
  const bool is_flag = is_comparison(op) || op == "&&" || op == "||";
  return make(fmt::format("({} {} {})", a.text, op, b.text),
              is_flag ? Sign::not_negative : sign_of(a, op, b), a.constant && b.constant, is_flag);
}

Fraction calculate(const Fraction& a, std::string_view op, const Fraction& b) {
  if (op == "**") return power(a, whole(b, "an exponent"));
  if (op == "*") return reduced(times(a.top, b.top), times(a.bottom, b.bottom));
  // Over a common bottom.
  const Term left = times(a.top, b.bottom);
  const Term right = times(b.top, a.bottom);
  if (is_comparison(op)) return {combine(left, op, right)};
  if (op == "/") return divide(left, right);
  if (op == "//") return {floor_divide(left, right)};
  if (op == "%") return reduced(modulo(left, right), times(a.bottom, b.bottom));
  if (op == "+" || op == "-") return reduced(combine(left, op, right), times(a.bottom, b.bottom));
  return {combine(whole(a, op), op, whole(b, op))};
}

Term truth(const Fraction& value) {
  return value.top.is_flag ? value.top : combine(value.top, "!=", Term::of(0));
}

Fraction choose(const Term& condition, const Fraction& yes, const Fraction& no) {
  if (condition.constant) return *condition.constant != 0 ? yes : no;
  const auto pick = [&](const Term& a, const Term& b) {
    return make(fmt::format("({} ? {} : {})", condition.text, a.text, b.text),
                std::min(a.sign, b.sign), false, a.is_flag && b.is_flag);
  };
  if (yes.is_whole() && no.is_whole()) return {pick(yes.top, no.top)};
  return {pick(yes.top, no.top), pick(yes.bottom, no.bottom)};
}

Fraction extreme(std::string_view function, const Fraction& a, const Fraction& b) {
  const Term left = times(a.top, b.bottom);
  const Term right = times(b.top, a.bottom);
  const Sign sign =
      function == "min" ? std::min(left.sign, right.sign) : std::max(left.sign, right.sign);
  return reduced(call(function, left, right, sign), times(a.bottom, b.bottom));
}

Term truncated(const Fraction& value) { return combine(value.top, "/", value.bottom); }

}  // namespace ndtune

#include "tuner/exchange/python.h"

#include <numeric>

#include "tests/support/helpers.h"

namespace ndtune::testing {
namespace {

using Values = std::vector<std::int64_t>;

/// `a` is positive, `b` is not negative and `c` has any sign, since each is translated differently.
const PythonScope& scope() {
  static const PythonScope variables{{"a", PythonValue::variable("a", {1, 8})},
                                     {"b", PythonValue::variable("b", {0, 8})},
                                     {"c", PythonValue::variable("c", {-8, 8})}};
  return variables;
}

std::optional<std::int64_t> run(const Term& term, const Bindings& abc) {
  return Expression::parse(term.text, {"a", "b", "c"}).evaluate(abc);
}

/// An exact number, as Python's `Fraction`. A bottom of zero stands for ZeroDivisionError.
struct Exact {
  std::int64_t top = 0;
  std::int64_t bottom = 1;

  static Exact of(std::int64_t top, std::int64_t bottom) {
    if (bottom == 0) return {0, 0};
    const std::int64_t common = std::gcd(top, bottom) * (bottom < 0 ? -1 : 1);
    return {top / common, bottom / common};
  }
  [[nodiscard]] std::int64_t floor() const { return top / bottom - (top % bottom < 0 ? 1 : 0); }
};

Exact apply_operator(const Exact& x, const std::string& op, const Exact& y) {
  if (x.bottom == 0) return x;
  if (op == "and") return x.top == 0 ? x : y;
  if (op == "or") return x.top != 0 ? x : y;
  if (y.bottom == 0) return y;
  const std::int64_t left = x.top * y.bottom;
  const std::int64_t right = y.top * x.bottom;
  const std::int64_t both = x.bottom * y.bottom;
  if (op == "+") return Exact::of(left + right, both);
  if (op == "-") return Exact::of(left - right, both);
  if (op == "*") return Exact::of(x.top * y.top, both);
  if (op == "<") return {left < right ? 1 : 0};
  if (op == "==") return {left == right ? 1 : 0};
  const Exact quotient = Exact::of(left, right);
  if (op == "/" || quotient.bottom == 0) return quotient;
  return op == "//" ? Exact{quotient.floor()} : Exact::of(left - right * quotient.floor(), both);
}

std::pair<std::string, Exact> random_expression(int depth, const Bindings& abc) {
  const auto pick = [](int from, int to) {
    return *rc::gen::resize(100, rc::gen::inRange(from, to));
  };
  if (depth == 0 || pick(0, 5) == 0) {
    const int leaf = pick(0, 6);
    if (leaf < 3) return {std::string(1, "abc"[leaf]), {abc[static_cast<std::size_t>(leaf)]}};
    const int value = pick(-6, 7);
    if (leaf == 3) return {fmt::format("({})", value / 2.0), Exact::of(value, 2)};
    return {fmt::format("({})", value), {value}};
  }
  const auto op =
      *rc::gen::element<std::string>("+", "-", "*", "/", "//", "%", "<", "==", "and", "or");
  const auto [left, x] = random_expression(depth - 1, abc);
  const auto [right, y] = random_expression(depth - 1, abc);
  return {fmt::format("({} {} {})", left, op, right), apply_operator(x, op, y)};
}

RC_GTEST_PROP(Python, TranslatesToWhatExactArithmeticGives, ()) {
  for (int i = 0; i < 20; ++i) {
    const Bindings abc{*rc::gen::resize(100, rc::gen::inRange(1, 9)),
                       *rc::gen::resize(100, rc::gen::inRange(0, 9)),
                       *rc::gen::resize(100, rc::gen::inRange(-8, 9))};
    const auto [text, value] = random_expression(2, abc);
    RC_LOG() << text << " at " << abc[0] << ", " << abc[1] << ", " << abc[2] << "\n";
    const auto holds = run(python_condition(text, scope()), abc);
    const auto scaled = run(python_integer(text + " * 840", scope()), abc);
    RC_ASSERT(holds.has_value() == (value.bottom != 0));
    if (value.bottom == 0) continue;
    RC_ASSERT(holds == (value.top != 0 ? 1 : 0));
    RC_ASSERT(scaled == value.top * 840 / value.bottom);
  }
}

RC_GTEST_PROP(Python, FindsAValueInARange, ()) {
  const int start = *rc::gen::inRange(-9, 9);
  const int stop = *rc::gen::inRange(-30, 30);
  const int step = *rc::gen::element(-3, -1, 1, 2, 5);
  const std::string range = fmt::format("range({}, {}, {})", start, stop, step);
  const Values values = python_values(range);
  const Term holds = python_condition("c in " + range, scope());
  for (std::int64_t c = -32; c < 32; ++c)
    RC_ASSERT(run(holds, {1, 0, c}) == std::ranges::count(values, c));
}

RC_GTEST_PROP(Python, RefusesOrTranslatesAnyText, ()) {
  const auto tokens = *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>(
      "a", "c", "1", "2.5", "1e", "0x", "(", ")", "[", "]", ",", "-", "**", "//", "<", " not ",
      " in ", " for ", " if ", " else ", "range(", "max(", "9223372036854775807", "'", "."));
  for (std::size_t length = 0; length <= std::min<std::size_t>(tokens.size(), 12); ++length) {
    const std::string text = fmt::format("{}", fmt::join(std::span(tokens).first(length), ""));
    const std::string error = error_of([&] { run(python_condition(text, scope()), {1, 1, 1}); });
    RC_ASSERT(error == "no error" || error.starts_with("in \""));
  }
}

TEST(Python, HasPythonsPrecedence) {
  EXPECT_EQ(python_values("[-2**2, 2**3**2, 2**-1*4, -7//2, -7%3, 7%-3, 1|2==3, not 1==2, 1<<2+1]"),
            (Values{-4, 512, 2, -4, 2, -2, 1, 1, 8}));
  EXPECT_EQ(
      python_values("3>2>1, 1<3<2, 0 or 5, 2 and 3, not 0 and 0, 1 if 0 else 2 if 1 else 3, ~5"),
      (Values{1, 0, 5, 3, 0, 2, -6}));
  EXPECT_EQ(python_values(
                "1e3, 1_000, 0x10, 2.5e-1*8, True, int(-7/2), ceil(7/2), abs(-3), 2 not in (1,)"),
            (Values{1000, 1000, 16, 2, 1, -3, 4, 3, 1}));
}

TEST(Python, ReadsValueLists) {
  EXPECT_EQ(python_values("[1, 2] + [2**i for i in range(4, 7)] + list(range(9, 6, -2))"),
            (Values{1, 2, 16, 32, 64, 9, 7}));
  EXPECT_EQ(python_values("[i*j for i in (1, 3) for j in range(4) if j % 2]"),
            (Values{1, 3, 3, 9}));
  EXPECT_EQ(python_values("range(1, 4097)").size(), 4096);
  EXPECT_EQ(python_values("[max(a), min(c), len(b), a[-1], sum(i for i in range(4))]", scope()),
            (Values{8, -8, 2, 8, 6}));
}

TEST(Python, RemaindersHaveTheSignOfTheDivisor) {
  EXPECT_EQ(python_values("1 % -7, -1 % 7, -1 % -7, 1 // -7, -1 // -7"),
            (Values{-6, 6, -1, -1, 0}));
}

TEST(Python, RaisesTwoToAVariable) {
  EXPECT_EQ(run(python_integer("4**b + 2**c * 8", scope()), {1, 3, -2}), 66);
}

TEST(Python, NamesWhatItCannotRead) {
  const auto error = [](const std::string& text) {
    return error_of([&] { python_values(text, scope()); });
  };
  EXPECT_THAT(error("__import__('os').system('id')"), HasSubstr("strings are not supported"));
  EXPECT_THAT(error("np.arange(3)"), HasSubstr("\"np.arange\" is not supported"));
  EXPECT_THAT(error("lambda p: 1"), HasSubstr("\"lambda p: 1\" is not supported"));
  EXPECT_THAT(error("[0.5]"), HasSubstr("1/2 is not a whole number"));
  EXPECT_THAT(error("[1 // 0]"), HasSubstr("divides by zero"));
  EXPECT_THAT(error("[3 ** a]"), HasSubstr("constant exponent"));
  EXPECT_THAT(error("[9**9**9]"), HasSubstr("constant exponent"));
  EXPECT_THAT(error("[d]"), HasSubstr("unknown name"));
  EXPECT_THAT(error("range(10**12)"), HasSubstr("steps"));
  EXPECT_THAT(error("[0 for i in range(999) for j in range(999) if 0]"), HasSubstr("steps"));
  EXPECT_THAT(error(std::string(30000, '(')), HasSubstr("nested"));
  EXPECT_THAT(error(std::string(30000, '-') + "1"), HasSubstr("nested"));
}

}  // namespace
}  // namespace ndtune::testing

#include "tuner/model/expression.h"

#include "tests/support/helpers.h"

namespace ndtune::testing {
namespace {

std::optional<std::int64_t> value_of(const std::string& text, std::int64_t a = 0,
                                     std::int64_t b = 0) {
  return Expression::parse(text, {"a", "b"}).evaluate({a, b});
}

TEST(Expression, FollowsThePrecedenceOfC) {
  const std::map<std::string, std::int64_t> cases{{"1 + 2 * 3", 7},
                                                  {"10 - 3 - 2", 5},
                                                  {"1 << 2 + 1", 8},
                                                  {"1 < 2 == 1", 1},
                                                  {"6 & 3 ^ 1 | 8", 11},
                                                  {"1 || 0 && 0", 1},
                                                  {"0 ? 1 : 0 ? 2 : 3", 3},
                                                  {"-7 / 2", -3},
                                                  {"-7 % 2", -1},
                                                  {"!5 + ~0", -1},
                                                  {"ceil_div(7, 2)", 4},
                                                  {"round_up(7, 4)", 8},
                                                  {"is_pow2(0) + is_pow2(64)", 1},
                                                  {"1e6 + 0x10", 1000016},
                                                  {"min(3, max(1, 2))", 2},
                                                  {"3 != 4", 1},
                                                  {"8 >> 1 >= 4", 1}};
  for (const auto& [text, value] : cases) EXPECT_EQ(value_of(text), value) << text;
}

TEST(Expression, HasNoValueOnOverflowOrDivisionByZero) {
  for (const char* text :
       {"1 / 0", "1 % 0", "1 << 63", "1 << -1", "9223372036854775807 + 1", "ceil_div(1, 0)",
        "(-9223372036854775807 - 1) / -1", "round_up(9223372036854775807, 2)"}) {
    EXPECT_EQ(value_of(text), std::nullopt) << text;
  }
  EXPECT_EQ(value_of("b == 0 || a / b"), 1);
  EXPECT_EQ(value_of("b ? a / b : 9"), 9);
}

TEST(Expression, NamesWhatIsWrong) {
  EXPECT_THAT(error_of([] { value_of("ceildiv(a, 2)"); }), HasSubstr("did you mean \"ceil_div\""));
  EXPECT_THAT(error_of([] { value_of("a +"); }), HasSubstr("ends too early"));
  EXPECT_THAT(error_of([] { value_of("a * 1.5"); }), HasSubstr("not a whole number"));
  EXPECT_THAT(error_of([] { value_of(std::string(100000, '(')); }), HasSubstr("nested too deeply"));
  EXPECT_THAT(error_of([] { value_of(std::string(100000, '-')); }), HasSubstr("nested too deeply"));
}

RC_GTEST_PROP(Expression, MultipliesExactlyOrNotAtAll, (std::int64_t a, std::int64_t b)) {
  const __int128 product = static_cast<__int128>(a) * b;
  const auto value = value_of("a * b", a, b);
  RC_ASSERT(value.has_value() == (product >= INT64_MIN && product <= INT64_MAX));
  if (value) RC_ASSERT(*value == static_cast<std::int64_t>(product));
}

RC_GTEST_PROP(Expression, HoldsJustWhenItsConjunctsDo, (std::int8_t a, std::int8_t b)) {
  const Expression whole =
      Expression::parse("b != 0 && a % b == 0 && (a > 3 || b < 0)", {"a", "b"});
  const std::vector<Expression> parts = whole.conjuncts();
  RC_ASSERT(parts.size() == 3U);
  RC_ASSERT(whole.holds({a, b}) ==
            std::ranges::all_of(parts, [&](const Expression& e) { return e.holds({a, b}); }));
}

}  // namespace
}  // namespace ndtune::testing

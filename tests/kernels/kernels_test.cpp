// Each bundled kernel against plain C++, at odd sizes and with each of its design choices.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "tests/kernels/host_run.h"

namespace ndtune::testing {
namespace {

using Floats = std::vector<float>;
using Words = std::vector<std::uint32_t>;

template <typename T>
std::vector<T> random_values(std::int64_t count) {
  static std::mt19937 random(1);
  std::vector<T> values(static_cast<std::size_t>(count));
  for (T& value : values) {
    value = std::is_integral_v<T> ? static_cast<T>(random())
                                  : static_cast<T>(std::uniform_real_distribution<>(-1, 1)(random));
  }
  return values;
}

void expect_near(const Floats& got, const std::function<double(std::size_t)>& wanted) {
  ASSERT_FALSE(got.empty());
  for (std::size_t i = 0; i < got.size(); ++i) ASSERT_NEAR(got[i], wanted(i), 1e-4) << "at " << i;
}

void for_each_run(const char* kernel, const std::vector<const char*>& settings,
                  const std::vector<Size>& sizes,
                  const std::function<void(HostRun&, const Size&)>& test) {
  for (const char* setting : settings) {
    for (const Size& size : sizes) {
      SCOPED_TRACE(std::string(setting) + " at " + Json(size).dump());
      HostRun run(kernel, size, setting);
      test(run, size);
    }
  }
}

template <typename Element, typename Total>
void test_reduction(const char* kernel) {
  for_each_run(kernel,
               {R"({"local": [1]})", R"({"params": {"WPI": 4, "VW": 4}, "local": [24]})",
                R"({"params": {"WPI": 16, "VW": 16, "CONTIGUOUS": 1}, "local": [7]})"},
               {{1}, {4507}}, [](HostRun& run, const Size& size) {
                 const auto in = random_values<Element>(size[0]);
                 run.set("in", in);
                 run.launch();
                 EXPECT_NEAR(static_cast<double>(run.get<Total>("out").at(0)),
                             std::accumulate(in.begin(), in.end(), 0.0), 1e-3);
               });
}

TEST(Bundled, Reduction) { test_reduction<float, float>("reduction"); }
TEST(Bundled, ReductionShort) { test_reduction<std::int16_t, std::int64_t>("reduction_short"); }

TEST(Bundled, Map) {
  const auto f = [](double x) { return std::log(std::sqrt(std::exp(std::cos(std::sin(x))))); };
  for_each_run(
      "map",
      {R"({"local": [32]})", R"({"params": {"WPI": 2, "VW": 4, "STAGED": 1}, "local": [12]})"},
      {{3}, {1031}}, [&](HostRun& run, const Size& size) {
        const Floats a = random_values<float>(size[0]);
        const Floats b = random_values<float>(size[0]);
        run.set("a", a);
        run.set("b", b);
        run.launch();
        expect_near(run.get<float>("c"), [&](std::size_t i) { return f(a[i]) + f(b[i]); });
      });
}

/// The value of `field` one step from cell `i` along `axis`, wrapping around.
double beside(const Floats& field, const Size& size, std::size_t i, std::size_t axis, int step) {
  const std::int64_t stride = axis == 0 ? 1 : size[0] * (axis == 1 ? 1 : size[1]);
  const auto index = static_cast<std::int64_t>(i);
  const std::int64_t at = index / stride % size[axis];
  return field[static_cast<std::size_t>(index +
                                        ((at + step + size[axis]) % size[axis] - at) * stride)];
}

void for_each_grid(const char* kernel, const std::function<void(HostRun&, const Size&)>& test) {
  for_each_run(kernel,
               {R"({"local": [8, 2, 2]})", R"({"params": {"VW": 4, "WZ": 4}, "local": [3, 2, 1]})",
                R"({"params": {"VW": 4, "WZ": 2, "TILE": 1}, "local": [2, 3, 2]})"},
               {{1, 1, 1}, {13, 7, 5}, {12, 4, 3}}, test);
}

constexpr std::array kCourant{0.3, 0.2, 0.1};

TEST(Bundled, Upstream3d) {
  for_each_grid("upstream3d", [](HostRun& run, const Size& size) {
    const Floats u = random_values<float>(size[0] * size[1] * size[2]);
    run.set("u", u);
    run.launch();
    expect_near(run.get<float>("next"), [&](std::size_t i) {
      double next = u[i];
      for (std::size_t axis = 0; axis < 3; ++axis)
        next -= kCourant[axis] * (u[i] - beside(u, size, i, axis, -1));
      return next;
    });
  });
}

TEST(Bundled, Leapfrog3d) {
  for_each_grid("leapfrog3d", [](HostRun& run, const Size& size) {
    const Floats previous = random_values<float>(size[0] * size[1] * size[2]);
    const Floats u = random_values<float>(std::ssize(previous));
    run.set("previous", previous);
    run.set("u", u);
    run.launch();
    const auto next = [&](std::size_t i) {
      double value = previous[i];
      for (std::size_t axis = 0; axis < 3; ++axis)
        value -= kCourant[axis] * (beside(u, size, i, axis, 1) - beside(u, size, i, axis, -1));
      return value;
    };
    expect_near(run.get<float>("next"), next);
    expect_near(run.get<float>("filtered"),
                [&](std::size_t i) { return u[i] + 0.05 * (next(i) - 2 * u[i] + previous[i]); });
  });
}

std::uint32_t stirred(std::uint32_t seed) {
  using Quad = std::array<std::uint32_t, 4>;
  Quad state{seed, seed + 1, seed + 2, seed + 3};
  std::array<Quad, 4> slots{};
  for (std::uint32_t k = 0; k < 16; ++k) slots[k / 4][k % 4] = state[k % 4] * (2 * (k / 4) + 3);
  for (std::uint32_t round = 0; round < 32; ++round) {
    const Quad old = state;
    for (std::uint32_t j = 0; j < 4; ++j)
      state[j] = (old[(j + 1) % 4] ^ slots[old[0] >> 30][j]) * 1664525 + 1013904223;
    for (std::uint32_t j = 0; j < 4; ++j) slots[round % 4][j] += state[j];
  }
  return state[0] ^ state[1] ^ state[2] ^ state[3];
}

TEST(Bundled, Scratch) {
  for_each_run("scratch",
               {R"({"local": [16]})", R"({"params": {"LAYOUT": 1}, "local": [12]})",
                R"({"params": {"LAYOUT": 2}, "local": [7]})"},
               {{1}, {101}}, [](HostRun& run, const Size& size) {
                 Words values = random_values<std::uint32_t>(size[0]);
                 run.set("seeds", values);
                 run.launch();
                 std::ranges::transform(values, values.begin(), stirred);
                 EXPECT_EQ(run.get<std::uint32_t>("out"), values);
               });
}

std::uint32_t dispatched(std::uint32_t x, std::size_t kind) {
  for (std::uint32_t k = 0; k < 32; ++k) {
    const std::uint32_t shifted = x ^ (x << 13);
    x = std::array{(x ^ k) * 1664525 + 1013904223, shifted ^ (shifted >> 17), x + ((x * x) | 5),
                   std::rotl(x, 7) + (x ^ 0x9E3779B9)}[kind];
  }
  return x;
}

TEST(Bundled, Dispatch) {
  for_each_run("dispatch", {R"({"local": [16]})", R"({"params": {"GROUPED": 1}, "local": [12]})"},
               {{2}, {211}}, [](HostRun& run, const Size& size) {
                 Words values = random_values<std::uint32_t>(size[0]);
                 run.set("in", values);
                 run.launch();
                 for (std::size_t i = 0; i < values.size(); ++i)
                   values[i] = dispatched(values[i], i % 4);
                 EXPECT_EQ(run.get<std::uint32_t>("out"), values);
               });
}

TEST(Bundled, Matmul) {
  for_each_run("matmul",
               {R"({"params": {"LX": 8, "LY": 4, "KB": 8}})",
                R"({"params": {"LX": 4, "LY": 4, "RM": 8, "VW": 4, "KB": 8}})",
                R"({"params": {"LX": 1, "LY": 4, "RM": 2, "RN": 2, "VW": 8, "KB": 0}})"},
               {{1, 1, 1}, {13, 19, 11}, {35, 24, 16}}, [](HostRun& run, const Size& size) {
                 const Floats a = random_values<float>(size[0] * size[2]);
                 const Floats b = random_values<float>(size[2] * size[1]);
                 run.set("a", a);
                 run.set("b", b);
                 run.launch();
                 const auto n = static_cast<std::size_t>(size[1]);
                 const auto k = static_cast<std::size_t>(size[2]);
                 expect_near(run.get<float>("c"), [&](std::size_t i) {
                   double sum = 0;
                   for (std::size_t d = 0; d < k; ++d)
                     sum += static_cast<double>(a[i / n * k + d]) * b[d * n + i % n];
                   return sum;
                 });
               });
}

}  // namespace
}  // namespace ndtune::testing

#include <cmath>
#include <random>
#include <set>

#include "tests/support/helpers.h"
#include "tuner/search/awkward_sizes.h"
#include "tuner/search/kernel_space.h"
#include "tuner/search/recorded_space.h"
#include "tuner/search/statistics.h"
#include "tuner/search/stopping_rule.h"

namespace ndtune::testing {
namespace {

using ::testing::Contains;

std::vector<Point> points_of(const std::string& patch, std::int64_t n = 4096) {
  const Manifest manifest = a_package(patch).kernel.manifest;
  return kernel_space(manifest, a_gpu().limits, {n}, true).points;
}

TEST(Space, HoldsMoreThanPowersOfTwo) {
  EXPECT_THAT(points_of("{}"),
              AllOf(Contains(Point{1, 96}), Contains(Point{8, 160}), Contains(Point{2, 1024})));
  EXPECT_THAT(points_of("{}", 1000), Contains(Point{1, 125}));
  EXPECT_EQ(points_of(R"({"constraints": ["lx % 101 == 0"]})").size(), 40);
  EXPECT_THAT(points_of(R"({"constraints": ["lx * WPI == 202"]})"), Contains(Point{1, 202}));
  EXPECT_THAT(points_of(R"({"constraints": ["lx + WPI == 20 && WPI == 1"]})"),
              ElementsAre(Point{1, 19}));
  EXPECT_THAT(points_of(R"({"local": ["WPI * 256"]})"), ElementsAre(Point{1}, Point{2}, Point{4}));
}

TEST(Space, SamplesABillionCombinationsUnderTightConstraints) {
  Json patch = {
      {"local", {64}},
      {"params", {{"WPI", {1}}}},
      {"constraints", {"A + B == C + 3", "D * E == 12", "(F + G + H + I) % 9 == 0 && A < I"}}};
  for (const char* name : {"A", "B", "C", "D", "E", "F", "G", "H", "I"})
    patch["params"][name] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  const Manifest manifest = a_package(patch.dump()).kernel.manifest;
  const Space space = kernel_space(manifest, a_gpu().limits, {4096}, false);
  EXPECT_GT(space.points.size(), 1000);
  EXPECT_TRUE(std::ranges::all_of(space.points, space.contains));
}

/// 6 x 6 x 6 points. The first two axes need builds.
Space a_cube() {
  const std::vector<std::int64_t> values{1, 2, 4, 8, 16, 32};
  Space space{.axes = {{values}, {values}, {values, false}}};
  for (std::size_t i = 0; i < 216; ++i)
    space.points.push_back({values[i / 36], values[i / 6 % 6], values[i % 6]});
  return space;
}

/// A bowl around `centre`, beside a wall of failures.
std::optional<double> bowl(const Point& point, const Point& centre) {
  if (point[0] * point[1] > 256) return std::nullopt;
  double time = 1;
  for (std::size_t i = 0; i < 3; ++i)
    time += 0.2 *
            std::pow(std::log2(static_cast<double>(point[i]) / static_cast<double>(centre[i])), 2);
  return time;
}

int trials_to_find(const Point& centre, const std::vector<Prior>& priors, std::uint32_t seed) {
  const auto search = guided_search(a_cube(), priors, seed);
  for (int trials = 1;; ++trials) {
    const Point point = search->propose(Lane::any).value();
    if (point == centre) return trials;
    search->observe(point, bowl(point, centre));
  }
}

TEST(GuidedSearch, FindsABowlQuicklyAndFasterWithAPrior) {
  const auto measured = [](const Point& centre) {
    Prior prior;
    for (const Point& point : a_cube().points) prior.emplace_back(point, bowl(point, centre));
    return std::vector<Prior>{prior};
  };
  for (std::uint32_t seed = 1; seed <= 3; ++seed) {
    EXPECT_LE(trials_to_find({4, 16, 8}, {}, seed), 30);
    EXPECT_EQ(trials_to_find({4, 16, 8}, measured({4, 16, 8}), seed), 1);
    EXPECT_LE(trials_to_find({4, 16, 8}, measured({32, 1, 1}), seed), 45)
        << "with a misleading prior";
  }
}

TEST(GuidedSearch, StopsByItselfAtTheOptimum) {
  const auto search = guided_search(a_cube(), {}, 1);
  std::set<Point> tried;
  while (!search->settled()) {
    const Point point = search->propose(Lane::any).value();
    ASSERT_TRUE(tried.insert(point).second);
    search->observe(point, bowl(point, {4, 16, 8}));
  }
  EXPECT_THAT(tried, Contains(Point{4, 16, 8}));
  EXPECT_LT(tried.size(), 100);
}

TEST(Strategies, KeepToTheirLanesAndRepeatNothing) {
  for (const bool exhaustive : {true, false}) {
    const auto search = exhaustive ? exhaustive_search(a_cube()) : guided_search(a_cube(), {}, 1);
    EXPECT_EQ(search->propose(Lane::built_program), std::nullopt);
    std::set<Point> tried{{8, 8, 8}};
    search->observe({8, 8, 8}, 1);
    std::set<Point> programs{{8, 8}};
    while (const auto point = search->propose(Lane::new_program)) {
      EXPECT_TRUE(programs.insert({(*point)[0], (*point)[1]}).second);
      tried.insert(*point);
    }
    EXPECT_EQ(programs.size(), 36);
    if (!exhaustive) continue;
    while (const auto point = search->propose(Lane::any)) EXPECT_TRUE(tried.insert(*point).second);
    EXPECT_EQ(tried.size(), 216);
  }
}

TEST(StoppingRule, WaitsForBuildsAsWellAsForTrials) {
  StoppingRule rule(3, 2, 6, 0.01);
  for (int i = 0; i < 200; ++i) rule.record(std::nullopt, true);
  EXPECT_FALSE(rule.settled(1e-9, 1e-9)) << "nothing has worked yet";
  for (int i = 0; i < 200; ++i) rule.record(10, false);
  EXPECT_FALSE(rule.settled(0.1, 0.1));
  EXPECT_TRUE(rule.settled(0.1, 0)) << "every program is built";
  for (int i = 0; i < 200; ++i) rule.record(10, true);
  EXPECT_TRUE(rule.settled(0.1, 0.1));
  rule.record(9, true);
  EXPECT_FALSE(rule.settled(0.1, 0.1));
}

TEST(Statistics, RarelyTakeNoiseForAGainAndSeeARealOne) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> noise(0, 0.05);
  const auto samples = [&](double time) {
    std::vector<double> values(20);
    for (double& value : values) value = time * noise(random) * (random() % 20 == 0 ? 3 : 1);
    return values;
  };
  int false_gains = 0;
  int true_gains = 0;
  for (int i = 0; i < 500; ++i) {
    false_gains += advantage(samples(100), samples(100)).surely_above(0.005) ? 1 : 0;
    true_gains += advantage(samples(80), samples(100)).surely_above(0.005) ? 1 : 0;
  }
  EXPECT_LE(false_gains, 3);
  EXPECT_GE(true_gains, 450);
}

TEST(Statistics, RankTimesThatDifferByLessThanATick) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> phase(0, 1);
  const auto ticks = [&](double time) {
    std::vector<double> values(600);
    for (double& value : values) value = std::floor(time + phase(random));
    return values;
  };
  for (const double time : {2.0, 2.3, 2.8, 5.0}) {
    EXPECT_LT(winsorized_mean(ticks(time)), winsorized_mean(ticks(time + 0.15))) << time;
    EXPECT_NEAR(winsorized_mean(ticks(time)), time, 0.08);
    EXPECT_TRUE(advantage(ticks(time), ticks(time + 0.2)).surely_above(0.005)) << time;
  }
}

TEST(AwkwardSizes, AreOffTheMultiplesYetLegal) {
  const auto sizes_for = [](const std::string& patch, const Size& tuned) {
    const Manifest manifest = a_package(patch).kernel.manifest;
    std::vector<Size> sizes;
    for (const auto& [size, baseline] :
         awkward_sizes(manifest, a_gpu().limits, tuned, config(4, 64), manifest.reference))
      sizes.push_back(size);
    return sizes;
  };
  EXPECT_THAT(sizes_for("{}", {65536}),
              ElementsAre(Size{1}, Size{7}, Size{4099}, Size{32767}, Size{65537}));
  EXPECT_THAT(sizes_for(R"({"guarded": false})", {65536}), Contains(Size{253}));
  EXPECT_THAT(sizes_for(R"({"sizes": [{"n": 1, "m": 1}], "constraints": ["n == m"]})", {512, 512}),
              Contains(Size{7, 7}));
}

TEST(RecordedSpace, ReadsWhatSpreadsheetsSaveAndNamesBadCells) {
  const Prior rows{{{1, 2}, 0.5}, {{3, 4}, std::nullopt}};
  EXPECT_EQ(RecordedSpace::parse("a,b,time_ms,compile_ms\n1,2,0.5,9\n3,4,,9\n", "f").rows, rows);
  EXPECT_EQ(
      RecordedSpace::parse("\xEF\xBB\xBF\"A\";Time_ms;b\r\n\r\n1;\"0.5\";2.0\r\n3;;4", "f").rows,
      rows);
  EXPECT_THAT(error_of([] { RecordedSpace::parse("a,time_ms\n1,2\nx,3", "f"); }),
              HasSubstr("f:3: a is \"x\""));
}

}  // namespace
}  // namespace ndtune::testing

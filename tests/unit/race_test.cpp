#include "tuner/pipeline/race.h"

#include "tests/support/helpers.h"
#include "tests/support/scripted_executor.h"

namespace ndtune::testing {
namespace {

/// Contender i is `config(i, 64)`, and the first is the incumbent.
class Races : public ::testing::Test {
 protected:
  std::vector<std::size_t> ranking(const std::vector<double>& times) {
    executor.timed.clear();
    executor.time_us = [&](const Config& c) {
      return times[static_cast<std::size_t>(c.params[0])];
    };
    std::vector<Contender> contenders;
    contenders.reserve(times.size());
    for (std::int64_t i = 0; i < std::ssize(times); ++i)
      contenders.push_back({executor.check(config(i, 64), Order::natural)});
    const Race race(executor, contenders, {config(0, 64)}, rules);
    std::vector<std::size_t> places;
    for (const Contender* contender : race.ranking())
      places.push_back(static_cast<std::size_t>(contender->trial.config.params[0]));
    return places;
  }
  std::size_t winner(const std::vector<double>& times) { return ranking(times).front(); }
  std::size_t rounds_of(std::int64_t i) { return executor.timed.at(config(i, 64)); }

  ScriptedExecutor executor;
  RaceRules rules{.allowance = Seconds(0.6), .limit = Seconds(10), .least_gain = 0.02};
};

TEST_F(Races, EndAfterThreeRoundsOnlyIfThoseAreLongAndClear) {
  executor.round_time = Seconds(0.03);
  EXPECT_EQ(winner({9000, 8, 9}), 1);
  EXPECT_EQ(rounds_of(1), 9);
  EXPECT_EQ(winner({9000, 8000, 8500}), 1);
  EXPECT_EQ(rounds_of(1), 3);
  executor.noise = 0.1;
  winner({9000, 8000, 8500});
  EXPECT_GE(rounds_of(0), 9);
}

TEST_F(Races, SpendTheirRoundsOnThoseThatCanStillWin) {
  executor.noise = 0.05;
  winner({1020, 1000, 1300});
  EXPECT_EQ(rounds_of(2), 9);
  EXPECT_GT(rounds_of(1), 30);
  EXPECT_EQ(rounds_of(0), rounds_of(1));
}

TEST_F(Races, KeepTheHolderInPlayWhenOnlyTheBestTwoCanBeAfforded) {
  executor.noise = 0.02;
  executor.round_time = Seconds(0.5);
  EXPECT_EQ(winner({115e3, 110e3, 100e3, 111e3, 112e3}), 2);
  EXPECT_EQ(rounds_of(0), 9);
  EXPECT_EQ(rounds_of(4), 3);
}

TEST_F(Races, AreNotWonOnRoundsThatOnlyALoserPlayed) {
  executor.noise = 0.05;
  const std::vector<double> times{1000, 1000, 1300};
  // The device slows down once the third has dropped out.
  executor.time_us = [&](const Config& c) {
    return times[static_cast<std::size_t>(c.params[0])] * (executor.timed[c] > 9 ? 2 : 1);
  };
  const Race race(executor, {{{config(0, 64)}}, {{config(1, 64)}}, {{config(2, 64)}}},
                  {config(0, 64)}, rules);
  ASSERT_GT(rounds_of(1), 2 * rounds_of(2));
  EXPECT_EQ(race.ranking().front()->trial.config, config(0, 64));
}

TEST_F(Races, AreNotWonByOneThatDroppedOutButBeatsTheHolder) {
  executor.noise = 0.05;
  const std::vector<double> times{1450, 1000, 1000, 1200};
  executor.time_us = [&](const Config& c) {
    return times[static_cast<std::size_t>(c.params[0])] * (executor.timed[c] > 9 ? 2 : 1);
  };
  const Race race(executor,
                  {{{config(0, 64)}}, {{config(1, 64)}}, {{config(2, 64)}}, {{config(3, 64)}}},
                  {config(0, 64)}, rules);
  ASSERT_GE(rounds_of(1), 2 * rounds_of(3));
  EXPECT_THAT(race.ranking().front()->trial.config, ::testing::AnyOf(config(1, 64), config(2, 64)));
}

TEST_F(Races, RankOneThatDroppedOutAheadOfASlowerHolder) {
  executor.noise = 0.04;
  executor.round_time = Seconds(0.5);
  EXPECT_THAT(ranking({130e3, 100e3, 101e3, 115e3}), ElementsAre(::testing::_, ::testing::_, 3, 0));
  EXPECT_LT(rounds_of(3), rounds_of(0));
}

TEST_F(Races, PickCloseToTheBestOnRandomFields) {
  std::mt19937 random(7);  // NOLINT(cert-msc51-cpp,cert-msc32-c)
  for (int field = 0; field < 300; ++field) {
    std::vector<double> times(2 + random() % 6);
    for (double& time : times) time = std::uniform_real_distribution(1000.0, 1150.0)(random);
    executor.noise = std::uniform_real_distribution(0.001, 0.08)(random);
    const double picked = times[winner(times)];
    EXPECT_LE(picked, times.front()) << field;
    EXPECT_LT(picked, std::ranges::min(times) * (1 + 2.5 * rules.least_gain)) << field;
  }
}

}  // namespace
}  // namespace ndtune::testing

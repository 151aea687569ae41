#include "server/jobs/planner.h"

#include "tests/support/scripted_jobs.h"

namespace ndtune::testing {
namespace {

class Planning : public ScriptedJobs {
 protected:
  Planning() { catalog.set_present({gpu}); }

  /// Stores a result for the manifest's size, measured now.
  void store_result(const std::string& driver = "1") {
    const Subject subject{package.kernel, gpu.id};
    const Result result{.size = {4096},
                        .finalists = {{config(2, 64), 1}},
                        .driver = driver,
                        .at = context.clock.wall()};
    catalog.change_results(subject,
                           [&](Sql& sql) { save_result(sql, subject, result, {}, nullptr); });
  }

  void retune_every(Seconds every, const Window& window = Window()) {
    database.write([&](Sql& sql) { save_schedule(sql, {"k", "", every, window}); });
  }

  /// Does what the daemon does on each tick, and returns how many jobs there have ever been.
  std::size_t plan() {
    planner.queue_scheduled(catalog.registrations(), context.clock.wall());
    planner.queue_demanded();
    return all_jobs().size();
  }

  void look_up(std::int64_t n, int times) {
    const auto table = catalog.table("k", gpu.id);
    for (int i = 0; i < times; ++i) demand.note(*table, table->answer({n}), context.clock.steady());
  }

  Planner planner{context, *scheduler, demand, Seconds(10)};
};

TEST_F(Planning, OnlyMissingOrStaleResultsAreQueuedAndOnlyOnce) {
  const Ids missing = planner.queue_outdated("k");
  ASSERT_EQ(missing.size(), 1);
  EXPECT_EQ(planner.queue_outdated("k"), Ids{});
  store_result();
  end(missing.front());
  EXPECT_EQ(planner.queue_outdated("k"), Ids{});
  store_result("an older driver");
  EXPECT_EQ(planner.queue_outdated("k").size(), 1);
}

TEST_F(Planning, ARetuneFallsDueAnIntervalAfterTheMeasurement) {
  store_result();
  retune_every(std::chrono::hours(1));
  advance(std::chrono::seconds(3599));
  EXPECT_EQ(plan(), 0);
  advance(std::chrono::seconds(1));
  ASSERT_EQ(plan(), 1);
  EXPECT_EQ(all_jobs().front().request.reason, Reason::schedule);
  EXPECT_TRUE(all_jobs().front().request.recheck);
}

TEST_F(Planning, MissedRetunesBecomeOne) {
  store_result();
  retune_every(std::chrono::hours(1));
  advance(std::chrono::days(100));
  ASSERT_EQ(plan(), 1);
  EXPECT_EQ(plan(), 1);
  store_result();
  end(all_jobs().front().id);
  EXPECT_EQ(plan(), 1);
}

TEST_F(Planning, AFailedRetuneWaitsForTheNextInterval) {
  store_result();
  retune_every(std::chrono::hours(1));
  advance(std::chrono::hours(1));
  ASSERT_EQ(plan(), 1);
  end(all_jobs().front().id, [](Job& job) { job.problem = "it crashed"; });
  advance(std::chrono::seconds(3599));
  EXPECT_EQ(plan(), 1);
  advance(std::chrono::seconds(1));
  EXPECT_EQ(plan(), 2);
}

TEST_F(Planning, AWindowHoldsARetuneBack) {
  store_result();
  retune_every(Seconds(1), later_window());
  advance(std::chrono::hours(1));
  EXPECT_EQ(plan(), 0);
  advance(std::chrono::hours(1));
  EXPECT_EQ(plan(), 1);
}

TEST_F(Planning, ASizeIsTunedOnceItIsAskedForOftenAndLately) {
  look_up(5000, Demand::kAsksNeeded);
  advance(Demand::kMemory + std::chrono::seconds(1));
  EXPECT_EQ(plan(), 0);
  look_up(6000, Demand::kAsksNeeded - 1);
  EXPECT_EQ(plan(), 0);
  look_up(6000, 1);
  ASSERT_EQ(plan(), 1);
  EXPECT_THAT(all_jobs().front().request.sizes, ElementsAre(Size{6000}));
}

TEST_F(Planning, DemandGetsOnlySoManyJobsInAnHour) {
  std::int64_t n = 5000;
  const auto demand_another_size = [&] {
    look_up(++n, Demand::kAsksNeeded);
    return plan();
  };
  for (std::size_t jobs = 1; jobs <= Planner::kDemandJobsPerHour; ++jobs) {
    ASSERT_EQ(demand_another_size(), jobs);
    end(all_jobs().front().id);
  }
  advance(std::chrono::hours(1));
  EXPECT_EQ(demand_another_size(), Planner::kDemandJobsPerHour);
  advance(std::chrono::seconds(1));
  EXPECT_EQ(plan(), Planner::kDemandJobsPerHour + 1);
}

}  // namespace
}  // namespace ndtune::testing

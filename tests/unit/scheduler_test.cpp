#include "tests/support/scripted_jobs.h"
#include "tuner/pipeline/run.h"

namespace ndtune::testing {
namespace {

class Scheduling : public ScriptedJobs {
 protected:
  /// A job that differs from all before it.
  std::int64_t submit(Reason reason, const Device& device) {
    return scheduler->submit(package.kernel, device.id,
                             {.reason = reason, .sizes = {{++submitted}}});
  }
  std::int64_t submit(Reason reason) { return submit(reason, gpu); }
  std::int64_t submit(const JobRequest& request) {
    return scheduler->submit(package.kernel, gpu.id, request);
  }

  static void disturb(Job& /*job*/) { throw Disturbed("the device is busy"); }
  static void break_down(Job& /*job*/) { throw std::runtime_error("the driver is gone"); }

  std::int64_t submitted = 0;
};

TEST_F(Scheduling, ADeviceRunsOneJobAtATimeInOrder) {
  const auto first = submit(Reason::user);
  const auto second = submit(Reason::user);
  EXPECT_EQ(running(), Ids{first});
  EXPECT_TRUE(runner.keeps_running(first));
  EXPECT_FALSE(scheduler->while_idle([] { ADD_FAILURE() << "a job is running"; }));
  advance(std::chrono::seconds(7));
  end(first);
  EXPECT_EQ(running(), Ids{second});
  EXPECT_EQ(stored(first).state, Job::State::done);
  EXPECT_EQ(stored(first).finished_at, start + std::chrono::seconds(7));
}

TEST_F(Scheduling, DevicesRunSideBySideUnlessTheyShareHardware) {
  scheduler->set_instances({card(gpu, "first"), card(other_gpu, "first")});
  const auto one = submit(Reason::user, gpu);
  const auto other = submit(Reason::user, other_gpu);
  EXPECT_EQ(running(), Ids{one});
  scheduler->set_instances({card(gpu, "first"), card(other_gpu, "second")});
  EXPECT_EQ(running(), (Ids{one, other}));
}

TEST_F(Scheduling, AFreeIdenticalCardSparesABackgroundJob) {
  scheduler->set_instances({card(gpu, "first"), card(gpu, "second")});
  const auto background = submit(Reason::schedule);
  ASSERT_TRUE(runner.keeps_running(background));
  const auto urgent = submit(Reason::user);
  EXPECT_EQ(running(), (Ids{background, urgent}));
  EXPECT_TRUE(runner.keeps_running(background));
}

TEST_F(Scheduling, UsersGoBeforeMissingResultsAndThoseBeforeRetunes) {
  const auto first = submit(Reason::user);
  const auto retune = submit(Reason::schedule);
  const auto missing = submit(Reason::outdated);
  const auto user = submit(Reason::user);
  for (const auto id : {first, user, missing, retune}) {
    EXPECT_EQ(running(), Ids{id});
    end(id);
  }
}

TEST_F(Scheduling, ABackgroundJobStepsAsideAndResumes) {
  const auto background = submit(Reason::outdated);
  ASSERT_TRUE(runner.keeps_running(background));
  const auto urgent = submit(Reason::user);
  await_exit(background);
  EXPECT_EQ(running(), Ids{urgent});
  EXPECT_EQ(stored(background).state, Job::State::queued);
  end(urgent);
  EXPECT_EQ(running(), Ids{background});
}

TEST_F(Scheduling, ALookupMovesItsKernelToTheFront) {
  const KernelPackage wanted = a_package(R"({"name": "wanted", "entry": "k"})");
  catalog.add(wanted, Origin::api);
  const auto first = submit(Reason::outdated);
  const auto second =
      scheduler->submit(wanted.kernel, gpu.id, {.reason = Reason::outdated, .sizes = {{4096}}});
  EXPECT_EQ(running(), Ids{first});
  EXPECT_TRUE(runner.keeps_running(first));
  const auto table = catalog.table("wanted", gpu.id);
  demand.note(*table, table->answer({4096}), context.clock.steady());
  await_exit(first);
  EXPECT_EQ(running(), Ids{second});
}

TEST_F(Scheduling, ADisturbedJobWaitsEverLongerUpToItsLimit) {
  const auto id = submit({.reason = Reason::schedule, .sizes = {{1}}, .retry = Seconds(100)});
  for (const int wait : {30, 60, 100, 100}) {
    end(id, disturb);
    EXPECT_EQ(stored(id).message(), "put off: the device is busy");
    advance(std::chrono::seconds(wait - 1));
    EXPECT_EQ(running(), Ids{}) << wait;
    advance(std::chrono::seconds(1));
    EXPECT_EQ(running(), Ids{id}) << wait;
  }
  end(id, disturb);
  restart(/*resume=*/true);
  end(id);
  EXPECT_EQ(stored(id).state, Job::State::done);
  EXPECT_EQ(stored(id).message(), "");
  EXPECT_EQ(stored(id).deferrals, 5);
}

TEST_F(Scheduling, AProblemOutlastsADelayAndFailsTheJob) {
  const auto id = submit(Reason::outdated);
  end(id, [](Job& job) {
    job.problem = "at n:1, it crashed";
    disturb(job);
  });
  restart(/*resume=*/true);
  end(id);
  EXPECT_EQ(stored(id).state, Job::State::failed);
  EXPECT_EQ(stored(id).message(), "at n:1, it crashed");
}

TEST_F(Scheduling, AJobStartsOnlyInsideItsWindow) {
  const auto id = submit({.reason = Reason::schedule, .sizes = {{1}}, .window = later_window()});
  EXPECT_EQ(running(), Ids{});
  advance(std::chrono::hours(2));
  EXPECT_EQ(running(), Ids{id});
}

TEST_F(Scheduling, CancellingEndsQueuedAndRunningJobs) {
  const auto first = submit(Reason::user);
  const auto second = submit(Reason::user);
  scheduler->cancel(second);
  EXPECT_EQ(running(), Ids{first});
  scheduler->cancel(first);
  await_exit(first);
  EXPECT_EQ(stored(first).state, Job::State::cancelled);
  EXPECT_EQ(stored(second).state, Job::State::cancelled);
  EXPECT_EQ(scheduler->unfinished(), 0);
}

TEST_F(Scheduling, EqualRequestsShareAJobUntilTheLastIsWithdrawn) {
  const auto id = submit({.sizes = {{1}}});
  EXPECT_EQ(submit({.sizes = {{1}}}), id);
  EXPECT_FALSE(scheduler->withdraw(id));
  EXPECT_TRUE(runner.keeps_running(id));
  EXPECT_NE(submit({.sizes = {{1}}, .shard = {1, 2}}), id);
  EXPECT_TRUE(scheduler->withdraw(id));
  await_exit(id);
  EXPECT_EQ(stored(id).state, Job::State::cancelled);
}

TEST_F(Scheduling, ADaemonResumesOldJobsAndACommandOnlyThoseItAsksFor) {
  const JobRequest request{.sizes = {{1}},
                           .shard = {1, 2},
                           .candidates = {name_config(config(2, 64), package.kernel.manifest)}};
  const auto id = submit(request);
  restart(/*resume=*/true);
  EXPECT_EQ(running(), Ids{id});
  restart(/*resume=*/false);
  EXPECT_EQ(running(), Ids{});
  EXPECT_EQ(submit(request), id);
  EXPECT_EQ(running(), Ids{id});
}

TEST_F(Scheduling, AJobThatKeepsKillingTheDaemonFails) {
  const auto id = submit(Reason::user);
  scheduler.reset();
  database.write(
      [](Sql& sql) { sql.exec("UPDATE jobs SET state = 'running', interruptions = 7"); });
  restart(/*resume=*/true);
  await_exit(id);
  EXPECT_EQ(stored(id).state, Job::State::failed);
  EXPECT_THAT(stored(id).message(), HasSubstr("died again and again"));
}

TEST_F(Scheduling, TheDaemonsOwnJobIsRepeatedAfterAnAccidentWithBackOff) {
  auto id = submit(Reason::outdated);
  for (const int wait : {5, 10, 20}) {
    end(id, break_down);
    EXPECT_EQ(stored(id).state, Job::State::failed);
    EXPECT_TRUE(scheduler->take_device_change());
    advance(std::chrono::seconds(wait - 1));
    scheduler->recover();
    EXPECT_EQ(running(), Ids{}) << wait;
    advance(std::chrono::seconds(1));
    scheduler->recover();
    ++id;
    EXPECT_EQ(running(), Ids{id}) << wait;
  }
}

TEST_F(Scheduling, NeitherBadInputNorAUsersJobIsRepeated) {
  end(submit(Reason::outdated), [](Job&) { fail("a data file is missing"); });
  EXPECT_FALSE(scheduler->take_device_change());
  end(submit(Reason::user), break_down);
  advance(std::chrono::hours(2));
  scheduler->recover();
  EXPECT_EQ(all_jobs().size(), 2);
}

TEST_F(Scheduling, OnlyAUsersJobRunsForARemovedKernel) {
  catalog.remove("k");
  const auto own = submit(Reason::outdated);
  await_exit(own);
  EXPECT_EQ(stored(own).state, Job::State::cancelled);
  EXPECT_TRUE(runner.keeps_running(submit(Reason::user)));
}

TEST_F(Scheduling, AnAbsentDeviceIsRefused) {
  EXPECT_THAT(error_of([&] { submit(Reason::user, other_gpu); }), HasSubstr("is not present"));
}

}  // namespace
}  // namespace ndtune::testing

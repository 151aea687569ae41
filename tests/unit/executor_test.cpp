#include "tests/support/scripted_workers.h"
#include "tuner/executor/device_executor.h"
#include "tuner/executor/screening.h"

namespace ndtune::testing {
namespace {

using ::testing::SizeIs;
using ::testing::ThrowsMessage;

class TrialCounter final : public Journal {
 public:
  void launching(const Config& /*config*/) override { ++launched; }
  void survived(const Config& /*config*/) override {}
  void record(const Trial& /*trial*/) override { ++recorded; }
  void enter(std::string_view /*phase*/) override {}

  int launched = 0;
  int recorded = 0;
};

/// An executor for a scripted GPU, with a trial timeout of 10 s.
struct Execution : ::testing::Test, ScriptedWorkers {
  Trial establish(const DataSet& data = {}) { return executor.establish(size, reference, data); }
  Trial check() { return executor.check(candidate, Order::natural); }
  Trial screen(const Config& each, double best_us) {
    return executor.screen({each}, best_us, journal).at(0);
  }

  KernelPackage package = a_package();
  Size size{8192};
  Config reference = config(2, 64);
  Config candidate = config(4, 32);
  TrialCounter journal;
  Assignment assignment{pool, instance, package, Seconds(10)};
  DeviceExecutor executor{assignment, {}};
};

TEST_F(Execution, ALostWorkerIsBroughtBackToTheSameKernelSizeReferenceAndData) {
  const DataSet data{DataSet::Kind::reseeded, 3};
  establish(data);
  on<protocol::Check>(crashing());
  EXPECT_EQ(check().outcome, Outcome::crashed);
  EXPECT_TRUE(check().ok());

  ASSERT_THAT(transcripts, SizeIs(2));
  EXPECT_EQ(transcripts[1], "open build establish build check");
  EXPECT_EQ(received<protocol::Open>().at(1).package->kernel.source, package.kernel.source);
  const protocol::Establish again = received<protocol::Establish>().at(1);
  EXPECT_EQ(again.size, size);
  EXPECT_EQ(again.reference, reference);
  EXPECT_EQ(again.data, data);
}

TEST_F(Execution, ATaintedWorkerIsReplacedAndItsOutputsArePoisonedAgain) {
  establish();
  on<protocol::Check>({.reply = Verdict{.outcome = Outcome::wrong, .tainted = true}});
  EXPECT_EQ(check().outcome, Outcome::wrong);
  EXPECT_EQ(living, 0);
  check();
  check();
  EXPECT_EQ(transcripts.at(1), "open build establish poison_outputs build check build check");
}

TEST_F(Execution, AReferenceThatCrashesOnPoisonIsSparedIt) {
  establish();
  on<protocol::PoisonOutputs>(crashing());
  EXPECT_TRUE(check().ok());
  EXPECT_EQ(transcripts.at(1), "open build establish build check");
}

TEST_F(Execution, TwoAccidentsAreNotHeldAgainstACandidate) {
  establish();
  on<protocol::Check>(killed_from_outside(), 2);
  EXPECT_TRUE(check().ok());
  EXPECT_THAT(transcripts, SizeIs(3));
}

TEST_F(Execution, AThirdAccidentFailsTheRunAndRecordsNothing) {
  establish();
  on<protocol::Check>(killed_from_outside(), 3);
  EXPECT_THAT([&] { screen(candidate, kLaunchUs); },
              ThrowsMessage<std::runtime_error>(HasSubstr("the host is in trouble")));
  EXPECT_THAT(received<protocol::Check>(), SizeIs(3));
  EXPECT_EQ(journal.recorded, 0);
}

TEST_F(Execution, AReferenceThatStopsWorkingIsNotBlamedOnACandidate) {
  establish();
  on<protocol::Check>(crashing());
  check();
  on<protocol::Establish>(crashing(), 3);
  EXPECT_THAT([&] { check(); }, ThrowsMessage<std::runtime_error>(HasSubstr("worked at first")));
}

TEST_F(Execution, AWorkerThatHangsCostsOneTimeout) {
  establish();
  on<protocol::Check>(hanging());
  EXPECT_EQ(check().outcome, Outcome::timeout);
  // A request may hold four launches of 10 s, and gets a minute for the rest.
  EXPECT_NEAR(clock->running().count(), 100, kTick.count());
  EXPECT_TRUE(check().ok());
}

TEST_F(Execution, ABuildThatHangsFailsAndIsNotTriedAgainForAnotherLocalSize) {
  establish();
  on<protocol::Build>(hanging());
  const Trial trial = screen(candidate, kLaunchUs);
  EXPECT_EQ(trial.outcome, Outcome::build_failed);
  EXPECT_EQ(trial.cause, Cause::uncheckable);
  EXPECT_EQ(clock->running(), kLeastBuildLimit);
  EXPECT_EQ(screen(config(4, 128), kLaunchUs).outcome, Outcome::build_failed);
  EXPECT_EQ(journal.launched, 1);
}

TEST_F(Execution, AFailedBuildOnAFullDiskIsNoVerdict) {
  establish();
  lack_of_room = "the disk is full";
  on<protocol::Build>({.reply = Verdict{.outcome = Outcome::build_failed}});
  EXPECT_TRUE(check().ok());
}

TEST_F(Execution, AFirstLaunchFarBehindTheBestIsCutShort) {
  establish();
  on<protocol::Check>({.reply = Verdict{.outcome = Outcome::timeout, .tainted = true}});
  EXPECT_THAT(screen(candidate, 1e5).detail, HasSubstr("cut short since the best takes 100 ms"));
  EXPECT_DOUBLE_EQ(received<protocol::Check>().at(0).limit.count(), 2);
}

TEST_F(Execution, OnlyACandidateNearTheBestIsTimed) {
  establish();
  screen(candidate, kLaunchUs / 10);
  EXPECT_THAT(received<protocol::Time>(), SizeIs(0));
  screen(candidate, kLaunchUs);
  EXPECT_THAT(received<protocol::Time>(), SizeIs(2));
}

TEST_F(Execution, AWatchdogShortensEveryLaunchLimit) {
  watchdog = true;
  establish();
  check();
  EXPECT_EQ(executor.watchdog_limit(), Seconds(2));
  EXPECT_EQ(received<protocol::Establish>().at(0).limit, Seconds(2));
  EXPECT_EQ(received<protocol::Check>().at(0).limit, Seconds(2));
}

TEST_F(Execution, TimingReportsItsLengthOrNothingAfterACrash) {
  establish();
  on<protocol::Time>({.takes = Seconds(3)});
  on<protocol::Time>(crashing());
  const Timings timings = executor.time({reference, candidate}, 5).value_or(Timings{});
  EXPECT_THAT(timings.samples, ElementsAre(SizeIs(5), SizeIs(5)));
  EXPECT_EQ(timings.elapsed, Seconds(3));
  EXPECT_FALSE(executor.time({candidate}, 5).has_value());
}

TEST_F(Execution, AChangedDriverIsAnError) {
  Device updated = instance.device;
  updated.driver = "2";
  on<protocol::Open>({.reply = protocol::OpenedDevice{updated}});
  EXPECT_THAT([&] { establish(); }, ThrowsMessage<std::runtime_error>(HasSubstr("has changed")));
}

TEST_F(Execution, APausedSessionOutlastsItsLimit) {
  WorkerSession session(assignment, {});
  session.aim(size, reference);
  std::optional<WorkerSession::Pause> pause;
  const auto pause_for_two_minutes = [&](Seconds now) {
    if (now == Seconds(0)) pause.emplace(session);
    if (now == Seconds(120)) pause.reset();
  };
  on<protocol::Build>({.takes = Seconds(1), .meanwhile = pause_for_two_minutes});
  EXPECT_TRUE(session.build(candidate).ok());
  EXPECT_EQ(clock->running(), Seconds(121));
}

TEST_F(Execution, AnIdleWorkerIsReusedUntilItExpires) {
  const auto run_a_job = [&] { WorkerSession(assignment, {}).open(); };
  const auto idle_for = [&](Seconds time) {
    clock->advance(time);
    pool.retire(Seconds(120));
  };
  run_a_job();
  idle_for(Seconds(119));
  run_a_job();
  idle_for(Seconds(119));
  EXPECT_EQ(living, 1);
  idle_for(Seconds(1));
  EXPECT_EQ(living, 0);
  run_a_job();
  EXPECT_THAT(transcripts, ElementsAre("open unload open unload", "open unload"));
}

TEST_F(Execution, AnIdleWorkerIsNotTakenForAnotherCardOrOnceItIsDead) {
  Instance other = instance;
  other.index = 1;
  pool.put_back(instance, pool.take(instance));
  pool.take(other);
  EXPECT_THAT(transcripts, SizeIs(2));
  pool.kill_idle();
  EXPECT_TRUE(pool.take(instance)->alive());
}

TEST(Screening, ShortLaunchesNearTheBestGetTheMostRounds) {
  EXPECT_EQ(further_rounds(10, 10, false, false), 9);
  EXPECT_EQ(further_rounds(500, 500, false, false), 2);
  EXPECT_EQ(further_rounds(5000, 5000, false, false), 0);
  EXPECT_EQ(further_rounds(100, 10, true, false), 0);
  EXPECT_EQ(further_rounds(100, 10, true, true), 9);
}

}  // namespace
}  // namespace ndtune::testing

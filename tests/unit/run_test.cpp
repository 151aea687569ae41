#include "tuner/pipeline/run.h"

#include <set>

#include "tests/support/helpers.h"
#include "tests/support/scripted_executor.h"

namespace ndtune::testing {
namespace {

using ::testing::Contains;

/// WPI 1 to 8 by lx 32 or 64. Unless a test says otherwise, more of either is faster.
class TuningRun : public ::testing::Test {
 protected:
  TuningRun() {
    executor.time_us = [](const Config& c) {
      return 100.0 - 3.0 * static_cast<double>(c.params[0]) - ((*c.local)[0] == 64 ? 1 : 0);
    };
  }

  Result go() {
    journal.phases.clear();
    return tune(executor, manifest, a_gpu(), request, journal).result;
  }
  Config winner() { return go().finalists.at(0).config; }
  void fail_when(Outcome outcome,
                 const std::function<bool(const Config&, const Size&, Order)>& condition) {
    executor.outcome = [=](const Config& c, const Size& s, Order o) {
      return condition(c, s, o) ? outcome : Outcome::ok;
    };
  }
  void become_retune() {
    request.incumbent = go();
    request.recheck = request.needs_quiet = true;
  }

  Manifest manifest = a_package(R"({"constraints": ["lx == 32 || lx == 64"]})").kernel.manifest;
  RunRequest request{.size = {4096}, .exhaustive = true};
  ScriptedExecutor executor;
  ListJournal journal;
};

TEST_F(TuningRun, PublishesTheFinalsTimesNotTheScreenings) {
  executor.luck = [](const Config& c) { return c == config(4, 32) ? 0.8 : 1.0; };
  const Result result = go();
  EXPECT_EQ(result.finalists[0].config, config(8, 64));
  EXPECT_NEAR(result.finalists[0].time_us, 75, 0.1);
  EXPECT_NEAR(result.default_time_us, 96, 0.1);
  EXPECT_TRUE(result.finalists[0].portable);
  EXPECT_EQ(result.verdict, Result::Verdict::verified);
  EXPECT_EQ(journal.trials.size(), 8);
}

TEST_F(TuningRun, CollectsEveryTrialThatEndsOutOfTurn) {
  for (executor.sessions = 2; executor.sessions < 10; ++executor.sessions) {
    executor.screened.clear();
    request.exhaustive = true;
    EXPECT_EQ(winner(), config(8, 64));
    EXPECT_EQ(executor.screened.size(), 7);
    request.exhaustive = false;
    EXPECT_EQ(winner(), config(8, 64));
  }
}

TEST_F(TuningRun, BuildsWhileTheReferenceIsCheckedAndTriesNothingTwice) {
  for (const bool exhaustive : {true, false}) {
    request.exhaustive = exhaustive;
    for (executor.builders = 1; executor.builders < 7; ++executor.builders) {
      executor.screened = executor.started = {};
      executor.builds_before_reference.reset();
      request.seed = static_cast<std::uint32_t>(executor.builders);
      EXPECT_EQ(winner(), config(8, 64));
      EXPECT_EQ(executor.builds_before_reference, std::min<std::size_t>(executor.builders, 4));
      executor.screened.push_back(config(1, 64));
      EXPECT_EQ(std::set(executor.screened.begin(), executor.screened.end()).size(),
                executor.screened.size());
      if (exhaustive) {
        EXPECT_EQ(executor.screened.size(), 8);
      }
    }
  }
}

TEST_F(TuningRun, BuildsNothingAheadForAPinARecheckOrAResumedRun) {
  const Result first = go();
  executor.builders = 4;
  const auto builds_ahead = [&] {
    executor.started.clear();
    executor.builds_before_reference.reset();
    go();
    return executor.builds_before_reference;
  };
  request.earlier = {{config(8, 64), Outcome::crashed}};
  EXPECT_EQ(builds_ahead(), 0);
  EXPECT_THAT(executor.started, Not(Contains(config(8, 64))));
  request.earlier.clear();
  request.incumbent = first;
  request.recheck = true;
  EXPECT_EQ(builds_ahead(), 0);
  request.recheck = false;
  request.incumbent->pinned = true;
  EXPECT_EQ(builds_ahead(), 0);
}

TEST_F(TuningRun, GoesOnPastEveryKindOfFailure) {
  for (const Outcome outcome : {Outcome::wrong, Outcome::build_failed, Outcome::refused,
                                Outcome::crashed, Outcome::timeout}) {
    fail_when(outcome, [](const Config& c, const Size&, Order) { return c.params[0] == 8; });
    EXPECT_EQ(winner(), config(4, 64));
    EXPECT_EQ(journal.trials.at(config(8, 64)).outcome, outcome);
  }
}

TEST_F(TuningRun, KeepsTheDefaultOrIncumbentAgainstNoise) {
  executor.time_us = [](const Config&) { return 100; };
  executor.noise = 0.05;
  for (int i = 0; i < 10; ++i) EXPECT_EQ(winner(), config(1, 64));
  request.incumbent = Result{.size = {4096}, .finalists = {{config(2, 32), 100}}};
  for (int i = 0; i < 10; ++i) EXPECT_EQ(winner(), config(2, 32));
}

TEST_F(TuningRun, RanksNothingByATimerThatIsAllNoise) {
  executor.time_us = [](const Config&) { return 400; };
  executor.noise = 1.5;
  int ranked = 0;
  for (int i = 0; i < 300; ++i) ranked += go().timed ? 1 : 0;
  EXPECT_LE(ranked, 3);  // no statistical test is right every time
  executor.time_us = [](const Config& c) { return c.params[0] == 8 ? 400 : 4e6; };
  executor.noise = 0.8;
  EXPECT_EQ(winner().params[0], 8);
}

TEST_F(TuningRun, DropsAnIncumbentThatIsNowWrongEvenIfPinned) {
  request.incumbent = Result{.size = {4096}, .finalists = {{config(2, 32), 1}}, .pinned = true};
  EXPECT_EQ(winner(), config(2, 32));
  fail_when(Outcome::wrong, [](const Config& c, const Size&, Order) { return c.params[0] == 2; });
  const Result result = go();
  EXPECT_EQ(result.finalists[0].config, config(8, 64));
  EXPECT_FALSE(result.pinned);
}

TEST_F(TuningRun, OffersAnotherForOtherSizesIfTheWinnerFailsThere) {
  fail_when(Outcome::wrong, [](const Config& c, const Size& size, Order) {
    return c.params[0] > 1 && size[0] % c.params[0] != 0;
  });
  const Result result = go();
  EXPECT_EQ(result.finalists[0].config, config(8, 64));
  for (const Finalist& finalist : result.finalists)
    EXPECT_EQ(finalist.portable, finalist.config.params[0] == 1);
  EXPECT_THAT(result.unportable, Contains(config(8, 64)));
  EXPECT_THAT(result.warning, HasSubstr("WPI=8 local=64 is not served at other sizes"));
}

TEST_F(TuningRun, ReportsARaceAndTunesNothing) {
  fail_when(Outcome::wrong,
            [](const Config&, const Size&, Order order) { return order == Order::mirrored; });
  const Result result = go();
  EXPECT_EQ(result.verdict, Result::Verdict::unverified);
  EXPECT_THAT(result.warning, HasSubstr("depends on scheduling"));
  EXPECT_FALSE(result.finalists.at(0).portable);
  EXPECT_TRUE(executor.screened.empty());
}

TEST_F(TuningRun, StrikesOutAWinnerThatRacesOrCrashesLater) {
  fail_when(Outcome::wrong, [](const Config& c, const Size&, Order order) {
    return c.params[0] == 8 && order == Order::mirrored;
  });
  executor.crashes_when_timed = config(4, 64);
  EXPECT_EQ(winner(), config(4, 32));
  EXPECT_EQ(journal.trials.at(config(8, 64)).outcome, Outcome::wrong);
  EXPECT_EQ(journal.trials.at(config(4, 64)).outcome, Outcome::crashed);
}

TEST_F(TuningRun, SuspectsAReferenceThatNothingAgreesWith) {
  fail_when(Outcome::wrong, [](const Config& c, const Size&, Order) { return c != config(1, 64); });
  const Result result = go();
  EXPECT_EQ(result.verdict, Result::Verdict::unverified);
  EXPECT_THAT(result.warning, HasSubstr("the reference is the suspect"));
}

TEST_F(TuningRun, DoubtsDefaultParamsThatNoOthersAgreeWith) {
  fail_when(Outcome::wrong, [](const Config& c, const Size&, Order) { return c.params[0] != 1; });
  EXPECT_THAT(go().warning, HasSubstr("all 3 other settings of params"));
}

TEST_F(TuningRun, OffersNothingIfTheReferenceFails) {
  fail_when(Outcome::crashed, [](const Config&, const Size&, Order) { return true; });
  EXPECT_EQ(go().verdict, Result::Verdict::broken);
  fail_when(Outcome::timeout, [](const Config&, const Size&, Order) { return true; });
  EXPECT_THAT(error_of([&] { go(); }), HasSubstr("raise the trial timeout"));
}

TEST_F(TuningRun, StrikesOutParamsThatFailOnOneOfTheDataSets) {
  for (const auto kind : {DataSet::Kind::whole, DataSet::Kind::spike, DataSet::Kind::reseeded}) {
    executor.fails_on = [=](const Config& c, const Size&, const DataSet& data) {
      return c.params[0] == 8 && data.kind == kind;
    };
    const Result result = go();
    EXPECT_EQ(result.finalists[0].config, config(4, 64));
    EXPECT_THAT(result.unportable, Contains(Config{{8}}));
  }
}

TEST_F(TuningRun, GivesNoDataBeyondTheManifestsRangeWithoutASimulator) {
  executor.simulation = [](const Config&) { return Simulation{}; };
  EXPECT_EQ(winner(), config(8, 64));
  for (const auto& [size, data] : executor.established) EXPECT_NE(data.kind, DataSet::Kind::whole);
}

TEST_F(TuningRun, LetsNoToleranceExcuseWhatFailsAtAnotherSize) {
  executor.simulation = [](const Config&) { return Simulation{}; };
  request.suspects.configs = {{{8}}};
  EXPECT_TRUE(go().finalists[0].strict);
  executor.fails_on = [](const Config& c, const Size&, const DataSet& data) {
    return c.params[0] == 8 && data.exact;
  };
  EXPECT_EQ(winner(), config(4, 64));
}

TEST_F(TuningRun, KeepsTheGroupOfAKernelThatTheSimulatorCannotClear) {
  manifest =
      a_package(
          R"({"code": "kernel void k(int a, int b) { local int s[128]; s[get_local_id(0)] = WPI; }"})")
          .kernel.manifest;
  EXPECT_EQ(winner(), config(8, 64));
  for (const Simulation& seen :
       {Simulation{}, {.ran = true, .doubt = Finding{Finding::Kind::race}}}) {
    executor.simulation = [=](const Config&) { return seen; };
    const Result result = go();
    EXPECT_EQ(result.finalists[0].config, config(8, 128));
    EXPECT_TRUE(result.one_group);
  }
}

TEST_F(TuningRun, TakesAnotherReferenceOnlyIfTheDefaultCannotBeLaunched) {
  fail_when(Outcome::build_failed,
            [](const Config& c, const Size&, Order) { return c.params[0] == 1; });
  const Result result = go();
  EXPECT_EQ(result.reference, config(2, 64));
  EXPECT_THAT(result.warning, HasSubstr("the reference is WPI=2 local=64, the first that works"));
  fail_when(Outcome::crashed, [](const Config& c, const Size&, Order) { return c.params[0] == 1; });
  EXPECT_EQ(go().verdict, Result::Verdict::broken);
}

TEST_F(TuningRun, RefusesLaunchesTooSlowForAFirmBudgetOnly) {
  executor.time_us = [](const Config&) { return 2e6; };
  EXPECT_EQ(go().verdict, Result::Verdict::verified);
  request.firm_budget = true;
  EXPECT_THAT(error_of([&] { go(); }), HasSubstr("tune --size n:1024, or give it --budget 96s"));
}

TEST_F(TuningRun, SparesAWatchdogTheGroupsThatCouldReachIt) {
  executor.watchdog = Seconds(2);
  executor.time_us = [&](const Config&) {
    return 6e5 * static_cast<double>(executor.established.back().first[0]) / 4096;
  };
  go();
  for (const Config& screened : executor.screened) EXPECT_EQ(screened.local, (Extent{64, 1, 1}));
  EXPECT_EQ(executor.screened.size(), 3);
}

TEST_F(TuningRun, ChecksAnIncumbentFromBeforeTheseChecksInFull) {
  become_retune();
  request.incumbent->checks = 0;
  EXPECT_EQ(go().checks, Result::kChecks);
  EXPECT_THAT(journal.phases, Contains("verification"));
}

TEST_F(TuningRun, ResumesWithoutRepeatingTrials) {
  for (const bool exhaustive : {true, false}) {
    request.exhaustive = exhaustive;
    request.earlier = {{config(8, 64), Outcome::crashed}, {config(8, 32), Outcome::ok, 76}};
    EXPECT_EQ(winner(), config(8, 32));
    EXPECT_THAT(executor.screened, AllOf(Not(Contains(config(8, 64))), Not(Contains(config(8, 32))),
                                         Contains(config(4, 64))));
  }
}

TEST_F(TuningRun, RechecksWithoutSearchingWhenNothingHasChanged) {
  become_retune();
  const Result result = go();
  EXPECT_THAT(journal.phases, ElementsAre("reference", "recheck"));
  EXPECT_EQ(result.finalists[0].config, config(8, 64));
  EXPECT_TRUE(result.finalists[0].portable);
}

TEST_F(TuningRun, SearchesAgainAfterANewDriverOrALostLead) {
  become_retune();
  request.incumbent->driver = "0";
  go();
  EXPECT_THAT(journal.phases, Contains("search"));
  request.incumbent->driver = "1";
  executor.time_us = [](const Config& c) {
    return c == config(2, 32) ? 20 : c == config(8, 32) ? 60 : 75;
  };
  EXPECT_EQ(winner(), config(2, 32));
}

TEST_F(TuningRun, SaysWhyARetuneFindsTheReferenceBroken) {
  become_retune();
  executor.crashes_when_timed = config(1, 64);
  const Result result = go();
  EXPECT_EQ(result.verdict, Result::Verdict::broken);
  EXPECT_THAT(result.warning, HasSubstr("passes only some of the time"));
}

TEST_F(TuningRun, PutsARetuneOffOnABusyDevice) {
  become_retune();
  executor.foreign_load = 0.5;
  EXPECT_THROW(go(), Disturbed);
  executor.foreign_load = 0;
  executor.noise = 0.4;
  EXPECT_THROW(go(), Disturbed);
  executor.noise = 1e-4;
  executor.time_us = [](const Config&) { return 200; };
  EXPECT_THROW(go(), Disturbed);
  request.accept_slowdown = true;
  EXPECT_NEAR(go().finalists[0].time_us, 200, 1);
}

}  // namespace
}  // namespace ndtune::testing

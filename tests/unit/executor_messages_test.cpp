#include "tests/support/scripted_workers.h"
#include "tuner/executor/predefined_macros.h"

namespace ndtune::testing {
namespace {

using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::ThrowsMessage;

/// The fault with which a new worker answers that message.
std::string fault_for(const Json& message) {
  protocol::RequestCodec codec;
  const Json reply = protocol::respond(
      codec, message, [](const protocol::Request&) -> protocol::Reply { return Verdict{}; });
  return protocol::read_fault(reply).value_or(protocol::Fault{"none"}).detail;
}

TEST(WorkerMessages, AnUnknownOperationOrAnIncompleteRequestIsAnError) {
  EXPECT_EQ(fault_for({{"op", "unload"}}), "none");
  EXPECT_THAT(fault_for({{"op", "chekc"}}), AllOf(HasSubstr("no operation"), HasSubstr("chekc")));
  EXPECT_THAT(fault_for({{"op", "repeat"}}), HasSubstr("limit"));
  EXPECT_THAT(fault_for({{"op", "check"}, {"config", Json::object()}}), HasSubstr("no kernel"));
}

TEST(WorkerMessages, ASimulationAndItsReportArriveWhole) {
  KernelPackage package = a_package();
  package.data["x.npy"] = std::string("\x93\0\xff", 3);
  protocol::RequestCodec supervisor;
  protocol::RequestCodec worker;
  const auto load = worker.read(supervisor.write(protocol::Load{protocol::borrow(package)}));
  EXPECT_EQ(std::get<protocol::Load>(load).package->data, package.data);

  const protocol::Simulate sent{{512},   config(4, 32), {DataSet::Kind::spike, 2, true},
                                a_gpu(), Seconds(1.5),  Scrutiny::races,
                                true};
  const auto all_of = [](const protocol::Simulate& s) {
    return std::tie(s.size, s.config, s.data, s.device, s.limit, s.scrutiny, s.optimised);
  };
  const Json reply = protocol::respond(worker, supervisor.write(sent), [&](const auto& request) {
    EXPECT_TRUE(all_of(std::get<protocol::Simulate>(request)) == all_of(sent));
    return protocol::SimulationReport{{.time_us = 7}, true, {{Finding::Kind::race, "a race"}}};
  });
  const auto report = std::get<protocol::SimulationReport>(protocol::read_reply(reply, sent));
  EXPECT_TRUE(report.complete);
  EXPECT_EQ(report.time_us, 7);
  EXPECT_EQ(report.findings.at(0).kind, Finding::Kind::race);
  EXPECT_EQ(report.findings.at(0).detail, "a race");
}

struct PredefinedMacros : ::testing::Test, ScriptedWorkers {
  std::map<std::string, std::string> ask(const std::vector<std::string>& names,
                                         const std::string& options = "") {
    return predefined_macros(pool, instance, options, names, {});
  }
};

TEST_F(PredefinedMacros, OnlyNewNamesAreAskedForAndOneWorkerAnswersAll) {
  on<protocol::ProbeMacros>({.reply = protocol::MacroValues{{}, {{"A", "1"}, {"EMPTY", ""}}}});
  EXPECT_THAT(ask({"A", "B", "EMPTY"}), ElementsAre(Pair("A", "1"), Pair("EMPTY", "")));
  EXPECT_THAT(ask({"B", "A"}), ElementsAre(Pair("A", "1")));
  EXPECT_THAT(ask({"A", "C", "C"}), ElementsAre(Pair("A", "1")));
  EXPECT_THAT(received<protocol::ProbeMacros>().at(1).names, ElementsAre("C"));
  EXPECT_THAT(transcripts, ElementsAre("probe_macros probe_macros"));
}

TEST_F(PredefinedMacros, OtherOptionsOrAnotherDriverAreAskedAgain) {
  on<protocol::ProbeMacros>({.reply = protocol::MacroValues{{}, {{"A", "1"}}}});
  ask({"A"});
  EXPECT_THAT(ask({"A"}, "-cl-std=CL3.0"), IsEmpty());
  instance.device.driver = "2";
  EXPECT_THAT(ask({"A"}), IsEmpty());
}

TEST_F(PredefinedMacros, NoNamesOrABadOneStartsNoWorker) {
  EXPECT_THAT(ask({}), IsEmpty());
  EXPECT_THROW(ask({"A", "B\n#include <x>"}), std::invalid_argument);
  EXPECT_THAT(transcripts, IsEmpty());
}

TEST_F(PredefinedMacros, AFailedBuildIsAnErrorThatKeepsTheWorkerAndIsNotRemembered) {
  const Verdict failure{Outcome::build_failed, "unknown option"};
  on<protocol::ProbeMacros>({.reply = protocol::MacroValues{failure}});
  EXPECT_THAT([&] { ask({"A"}); }, ThrowsMessage<std::runtime_error>(HasSubstr("unknown option")));
  ask({"A"});
  EXPECT_THAT(transcripts, ElementsAre("probe_macros probe_macros"));
}

TEST(MacroCache, ForgetsWhenItIsFull) {
  MacroCache cache;
  const std::string large(std::size_t{600} << 10, '1');
  cache.store("first", {{"A", large}});
  EXPECT_EQ(cache.find("first", {"A"}).size(), 1U);
  cache.store("second", {{"A", large}});
  EXPECT_EQ(cache.find("first", {"A"}).size(), 0U);
  EXPECT_EQ(cache.find("second", {"A"}).size(), 1U);
}

}  // namespace
}  // namespace ndtune::testing

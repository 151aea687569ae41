#include "tuner/executor/simulation.h"

#include "tests/support/helpers.h"
#include "tuner/executor/protocol/simulator_log.h"
#include "tuner/search/small_sizes.h"

namespace ndtune::testing {
namespace {

using Kind = Finding::Kind;

TEST(SimulatorLog, NamesTheBufferAndLineOfTheGravestFindingFirst) {
  const Manifest manifest = a_package().kernel.manifest;
  const Plan plan = plan_launch(manifest, a_gpu().limits, {100}, config(1, 64)).value();
  const auto parse = [&](const char* text) { return SimulatorLog::parse(text, manifest, plan); };
  const SimulatorLog log = parse(
      "\nRead-write data race at local memory address 0x1000000000004\n\tKernel: k\n\t\n"
      "\nInvalid read of size 4 at global memory address 0x1000000000194\n\tKernel: k\n"
      "\tAt line 7 (column 2) of k.cl:\n\t  secret(); // Invalid write of size\n\t\n");
  ASSERT_EQ(log.findings.size(), 2);
  EXPECT_THAT(
      log.findings[0].detail,
      AllOf(HasSubstr("reads out of bounds at line 7, past the end of out: out[101], of 100"),
            Not(HasSubstr("secret"))));
  EXPECT_EQ(log.findings[1].kind, Kind::race);
  EXPECT_THAT(parse("Invalid write of size 4 at global memory address 0xfffffffffff8")
                  .findings.at(0)
                  .detail,
              HasSubstr("before the start of out: out[-2]"));
  EXPECT_TRUE(parse("\nOCLGRIND FATAL ERROR (a.cpp:1)\nUnsupported\n").gave_up);
}

TEST(Simulation, TellsAFaultAtTheTunedSizeFromOneAtOthers) {
  const Manifest manifest =
      a_package(R"({"code": "kernel void k(int a, int b) { barrier(0); }"})").kernel.manifest;
  const auto simulated = [&](Kind kind, const std::function<bool(std::int64_t)>& fails_at) {
    return simulate_launch(manifest, a_gpu().limits, {4096}, config(1, 64), true,
                           [&](const Size& size, Scrutiny /*scrutiny*/) {
                             return fails_at(size[0]) ? SimulatedLaunch{true, {{kind, "fails"}}}
                                                      : SimulatedLaunch{true};
                           });
  };
  EXPECT_TRUE(simulated(Kind::stray_read, [](auto) { return false; }).is_clean());
  EXPECT_EQ(simulated(Kind::stray_read, [](auto) { return true; }).fault.value().detail,
            "it fails");
  EXPECT_TRUE(simulated(Kind::overrun, [](auto n) { return n == 128; }).fault);
  for (const std::int64_t size : {128, 125}) {
    const Simulation seen = simulated(Kind::stray_read, [=](auto n) { return n == size; });
    EXPECT_TRUE(!seen.fault && seen.fault_elsewhere && seen.other_size == Size{size});
  }
  const Simulation racy = simulated(Kind::race, [](auto) { return true; });
  EXPECT_TRUE(racy.doubt && !racy.fault);
}

TEST(SmallSize, GivesEveryItemOfAFixedLaunchSomeData) {
  const Manifest manifest =
      a_package(R"({"global": [4096], "code": "kernel void k(int a, int b) { barrier(0); }"})")
          .kernel.manifest;
  EXPECT_EQ(small_size(manifest, a_gpu().limits, {1 << 20}, {config(1, 256)}), Size{512});
}

TEST(SmallSize, ShrinksAMacroOnlyIfItSetsTheGlobalSize) {
  const Manifest manifest =
      a_package(R"({"code": "kernel void k(global float* out, uint n) { out[0] = N + R; }",
      "sizes": [{"n": 1, "N": 4096, "R": 200}], "global": ["N"]})")
          .kernel.manifest;
  EXPECT_EQ(small_size(manifest, a_gpu().limits, {1, 4096, 200}, {config(1, 16)}),
            (Size{1, 64, 200}));
}

RC_GTEST_PROP(SmallSize, IsLegalAndKeepsTheRemainder, (bool guarded)) {
  const Manifest manifest = a_package(Json{{"guarded", guarded}}.dump()).kernel.manifest;
  const Config tried = config(1, std::int64_t{1} << *rc::gen::inRange(0, 11));
  const Size tuned{*rc::gen::inRange(1, 1 << 20) * (guarded ? 1 : (*tried.local)[0])};
  const Size small = small_size(manifest, a_gpu().limits, tuned, {tried});
  RC_ASSERT(plan_launch(manifest, a_gpu().limits, small, tried).has_value());
  RC_ASSERT(small[0] <= 2048 && small[0] % 64 == tuned[0] % 64);
}

}  // namespace
}  // namespace ndtune::testing

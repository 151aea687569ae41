#include "tuner/model/launch.h"

#include "tests/support/helpers.h"

namespace ndtune::testing {
namespace {

std::string refusal(const std::string& patch, const Size& size, const Config& config,
                    std::int64_t own_local_bytes = 0) {
  std::string why = "legal";
  plan_launch(a_package(patch).kernel.manifest, a_gpu().limits, size, config, own_local_bytes,
              &why);
  return why;
}

constexpr const char* kPartials =
    R"({"args": [{"name": "partials", "type": "long", "count": "groups", "check": "sum"},
                                               {"name": "scratch", "type": "long", "local": "lx * WPI"}]})";

TEST(Launch, RoundsAGuardedKernelUpAndCountsItsGroups) {
  const auto plan =
      plan_launch(a_package(kPartials).kernel.manifest, a_gpu().limits, {1000003}, config(8, 256));
  EXPECT_EQ(plan->launches[0].global[0], 125184);
  EXPECT_THAT(plan->counts, ElementsAre(489, 2048));
}

TEST(Launch, SaysWhichRuleIsBroken) {
  EXPECT_THAT(refusal(R"({"guarded": false})", {100}, config(1, 64)), HasSubstr("does not divide"));
  EXPECT_THAT(refusal("{}", {100}, config(1, 2048)), HasSubstr("beyond the device's limits"));
  EXPECT_THAT(refusal("{}", {0}, config(1, 64)), HasSubstr("must be at least 1"));
  EXPECT_THAT(refusal("{}", {std::int64_t{1} << 32}, config(1, 64)),
              HasSubstr("does not fit uint"));
  EXPECT_THAT(refusal("{}", {INT64_MAX}, config(1, 64)), HasSubstr("too large"));
  EXPECT_THAT(refusal(R"({"constraints": ["lx > WPI"]})", {100}, config(8, 4)),
              HasSubstr("\"lx > WPI\" does not hold"));
  EXPECT_THAT(refusal(kPartials, {100}, config(8, 1024)), HasSubstr("local memory"));
  EXPECT_THAT(refusal(kPartials, {100}, config(4, 1024), 20000), HasSubstr("needs 52768 bytes"));
  EXPECT_THAT(refusal(kPartials, {100}, {{1}, {}}), HasSubstr("needs a known local size"));
}

TEST(Launch, DefaultsToTheDriverUnlessTheManifestNeedsALocalSize) {
  const auto local_for = [](const std::string& patch, std::int64_t n) {
    return require_default(a_package(patch).kernel.manifest, a_gpu(), {n}).local;
  };
  EXPECT_EQ(local_for("{}", 4096), std::nullopt);
  EXPECT_EQ(local_for(kPartials, 4096), (Extent{64, 1, 1}));
  EXPECT_EQ(local_for(R"({"constraints": ["lx >= 200"]})", 4096), (Extent{256, 1, 1}));
  EXPECT_EQ(local_for(R"({"guarded": false, "constraints": ["lx > 1"]})", 7217), (Extent{7, 1, 1}));
  EXPECT_EQ(local_for(R"({"guarded": false, "reference": {"local": [128]}})", 96),
            (Extent{32, 1, 1}));
  EXPECT_THAT(error_of([&] { local_for(R"({"constraints": ["n % 4 == 0"]})", 7); }),
              HasSubstr("\"n % 4 == 0\" does not hold"));
}

RC_GTEST_PROP(Launch, CoversTheWorkWithWholeGroupsThatFit, (bool guarded)) {
  const Manifest manifest =
      a_package(
          Json{{"guarded", guarded}, {"sizes", {{{"n", 1}, {"m", 1}}}}, {"global", {"n", "m"}}}
              .dump())
          .kernel.manifest;
  const Size size{*rc::gen::inRange(1, 500), *rc::gen::inRange(1, 50)};
  const Extent local{*rc::gen::inRange(1, 80), *rc::gen::inRange(1, 40), 1};
  const auto plan = plan_launch(manifest, a_gpu().limits, size, {{1}, local});
  RC_ASSERT(plan.has_value() ==
            (local[0] * local[1] <= 1024 &&
             (guarded || (size[0] % local[0] == 0 && size[1] % local[1] == 0))));
  for (std::size_t d = 0; plan && d < 2; ++d) {
    const std::int64_t global = plan->launches[0].global[d];
    RC_ASSERT(global % local[d] == 0 && global >= size[d] && global < size[d] + local[d]);
  }
}

TEST(Device, IsSelectedByIdNamePartOrType) {
  std::vector<Device> devices{a_gpu("Ace 100"), a_gpu("Ace 100 Pro"), a_gpu("Host")};
  devices[2].type = "cpu";
  EXPECT_EQ(match_device(devices, devices[1].id), &devices[1]);
  EXPECT_EQ(match_device(devices, "ace 100"), devices.data());
  EXPECT_EQ(match_device(devices, "PRO"), &devices[1]);
  EXPECT_EQ(match_device(devices, "cpu"), &devices[2]);
  EXPECT_EQ(match_device(devices, "other"), nullptr);
  EXPECT_THAT(error_of([&] { match_device(devices, "gpu"); }),
              AllOf(HasSubstr(devices[0].id), HasSubstr(devices[1].id), Not(HasSubstr("Host"))));
  EXPECT_THAT(error_of([&] { match_device(devices, ""); }), HasSubstr("several devices"));
}

TEST(Device, KeepsItsIdUnderANewDriver) {
  Device device = a_gpu();
  EXPECT_THAT(device.id, ::testing::MatchesRegex("test-gpu-[0-9a-f]{4}"));
  device.driver = "2";
  EXPECT_EQ(device_id(device), device.id);
  device.compute_units = 4;
  EXPECT_NE(device_id(device), device.id);
}

}  // namespace
}  // namespace ndtune::testing

#include "tuner/model/device_model.h"

#include "server/store/catalog.h"
#include "server/store/device_rows.h"
#include "server/store/schedule.h"
#include "tests/support/helpers.h"
#include "tuner/lookup/export.h"

namespace ndtune::testing {
namespace {

Device named(const std::string& name, const std::string& board = "") {
  Device device = a_gpu(name);
  device.platform = "Portable Computing Language";
  device.board = board;
  device.id = device_id(device);
  return device;
}

/// As release 0.2.1 describes it.
Device as_of_old(Device device) {
  device.board.clear();
  device.id = legacy_id(device);
  return device;
}

Device radeon(int linux_release) {
  return named(fmt::format("Radeon VII (vega20, LLVM 15.0.6, DRM 3.49, 6.{}.0)", linux_release));
}

TEST(DeviceModel, IsTheSameUnderEachOfItsNamesAndUnderNoOther) {
  const std::vector<std::vector<std::string>> models{
      {"pthread-Intel(R) Core(TM) i7-8700 CPU", "pthread-skylake-Intel(R) Core(TM) i7-8700 CPU",
       "cpu-skylake-avx512-Intel(R) Core(TM) i7-8700 CPU", "cpu--Intel(R) Core(TM) i7-8700 CPU"},
      {"basic-haswell-Intel(R) Core(TM) i7-8700 CPU",
       "cpu-minimal-x86-64-Intel(R) Core(TM) i7-8700 CPU"},
      {"cpu-skylake-Intel(R) Core(TM) i5-8700 CPU"},
      {"pthread-goldmont-12th Gen Intel(R) i5-1240P", "cpu-alderlake-12th Gen Intel(R) i5-1240P"},
      {"pthread-generic-0xd0c", "cpu-neoverse-n1-0xd0c"},
      {"llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe (LLVM 19.1.7, 256 bits)"},
      {"llvmpipe (LLVM 15.0.6, 128 bits)"},
      {"AMD Radeon Graphics (RENOIR, DRM 3.40.0, 5.10.0-8-amd64, LLVM 11.0.1)",
       "AMD Radeon Graphics (renoir, LLVM 15.0.6, DRM 3.49, 6.1.0-13-amd64)",
       "AMD Radeon Graphics (radeonsi, renoir, ACO, DRM 3.61, 6.12.9+bpo-amd64)"},
      {"AMD Radeon Graphics (radeonsi, rembrandt, ACO, DRM 3.61, 6.12.9+bpo-amd64)"},
      {"AMD CAYMAN (DRM 2.43.0 / 4.4.0, LLVM 3.8.0)", "AMD CAYMAN (DRM 2.50.0, LLVM 15.0.6)"},
      {"zink Vulkan 1.3(llvmpipe (LLVM 15.0.6, 256 bits) (MESA_LLVMPIPE))",
       "zink Vulkan 1.4(llvmpipe (LLVM 19.1.7, 256 bits) (MESA_LLVMPIPE))"},
      {"Mesa Intel(R) UHD Graphics (CML GT2)"},
      {"Mesa Intel(R) UHD Graphics (TGL GT1)"},
      {"gfx90a", "gfx90a:sramecc+:xnack-"}};
  std::set<std::string> ids;
  for (const auto& names : models) {
    EXPECT_TRUE(ids.insert(named(names[0]).id).second) << names[0];
    for (const std::string& name : names) EXPECT_EQ(named(name).id, named(names[0]).id) << name;
  }
}

TEST(DeviceModel, WithoutVersionTextKeepsTheIdThatItHad) {
  const Device h100{.vendor = "NVIDIA Corporation",
                    .name = "NVIDIA H100 80GB HBM3",
                    .platform = "NVIDIA CUDA",
                    .compute_units = 132};
  EXPECT_EQ(device_id(h100), "nvidia-h100-80gb-hbm3-be6e");
}

RC_GTEST_PROP(DeviceModel, AnswersToEveryIdThatItWasStoredUnder,
              (const std::vector<int>& updates)) {
  Device stored = as_of_old(radeon(0));
  for (const int release : updates) {
    stored =
        unite(release % 2 == 0 ? radeon(release) : as_of_old(radeon(release)), stored, stored.id);
    stored = read_device(Field(write_device(stored), "a device"));
  }
  RC_ASSERT(stored.id == legacy_id(radeon(0)) && known_as(stored, stored.id));
  for (const int release : updates) {
    if (release % 2 != 0)
      RC_ASSERT(known_as(stored, legacy_id(radeon(release)))->name == radeon(release).name);
  }
}

RC_GTEST_PROP(DeviceModel, AnyNameHasAModel, ()) {
  const std::vector<std::string> pieces{"(", ")", ", ", "LLVM 1", "cpu-", "-", "zink Vulkan ", "X"};
  const auto name = *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces));
  const Device device = named(fmt::format("{}", fmt::join(name, "")));
  RC_ASSERT(known_as(device, device.id) && known_as(device, legacy_id(device)));
}

Result won_by(std::int64_t wpi, std::int64_t n = 4096) {
  return {.size = {n}, .finalists = {{config(wpi, 32), 1}}, .driver = "1"};
}

TEST(DeviceModel, IsFoundInAnOldExportUnderAllItsNames) {
  const auto kernel = std::make_shared<Kernel>(a_package().kernel);
  const auto table = [&](const Device& device, std::vector<Result> results) {
    return std::make_shared<ResultTable>(kernel, device, std::move(results));
  };
  const Json document = write_export(
      {table(as_of_old(radeon(1)), {won_by(2), won_by(2, 64)}),
       table(as_of_old(radeon(2)), {won_by(4)}), table(named("gfx1031", "A"), {won_by(8)})},
      true);
  const auto read = [&](const Device& device) {
    return read_export(Field(document, ""), "k", device);
  };
  EXPECT_EQ(read(radeon(3))->count(), 2);
  EXPECT_EQ(read(radeon(2))->find({4096})->finalists[0].config, config(4, 32));
  EXPECT_EQ(read(named("gfx1031", "A"))->count(), 1);
  EXPECT_EQ(read(named("gfx1031", "B"))->count(), 0);
}

class OldState : public ::testing::Test {
 protected:
  void store(const Device& device, Result result, int day, bool pinned = false) {
    result.at = Timestamp(std::chrono::days(day));
    database.write([&](Sql& sql) {
      save_device(sql, device);
      save_kernel(sql, package, Origin::api);
      save_result(sql, {package.kernel, device.id}, result, {}, nullptr);
      if (pinned) set_pinned(sql, {package.kernel, device.id}, result.size, true);
    });
  }

  TemporaryFolder folder;
  Database database{folder / "db"};
  KernelPackage package = a_package();
};

TEST_F(OldState, JoinsWhatAnUpdateHadSplit) {
  const Device before = as_of_old(radeon(1));
  const Device after = as_of_old(radeon(2));
  store(before, won_by(2, 1024), 1, /*pinned=*/true);
  store(before, won_by(2, 2048), 1);
  store(before, won_by(2, 4096), 1);
  store(after, won_by(4, 1024), 2);
  store(after, won_by(4, 2048), 2);
  database.write([&](Sql& sql) { save_schedule(sql, {"k", before.id, Seconds(60)}); });

  Catalog catalog(database);
  catalog.set_present({radeon(3)});
  EXPECT_TRUE(catalog.devices()->absent.empty());
  const auto table = catalog.table("k", before.id);
  EXPECT_EQ(table->device().id, after.id);
  for (const auto& [n, wpi] : {std::pair(1024, 2), {2048, 4}, {4096, 2}})
    EXPECT_EQ(table->find({n})->finalists[0].config, config(wpi, 32)) << n;
  EXPECT_EQ(database.read(load_schedules).back().device, after.id);
  const auto history = database.read(
      [&](Sql& sql) { return load_history(sql, {package.kernel, after.id}, {}, INT64_MAX, 99); });
  EXPECT_EQ(history.size(), 6);
}

TEST_F(OldState, GoesToOneOfTwoBoardsAndStaysWithIt) {
  const Device first = named("gfx1031", "A");
  const Device second = named("gfx1031", "B");
  store(as_of_old(first), won_by(2), 1);
  Catalog(database).set_present({first, second});

  Catalog catalog(database);
  catalog.set_present({second, first});
  EXPECT_EQ(catalog.devices()->all().size(), 2);
  EXPECT_EQ(catalog.table("k", first.id)->count(), 1);
  EXPECT_EQ(catalog.table("k", second.id)->count(), 0);
  Device third = named("gfx1031", "C");
  third.id = legacy_id(third);
  EXPECT_EQ(catalog.add_absent(third), device_id(third));
}

}  // namespace
}  // namespace ndtune::testing

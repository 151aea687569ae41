#include "server/jobs/demand.h"
#include "server/jobs/kernel_folder.h"
#include "server/store/schedule.h"
#include "tests/support/helpers.h"
#include "tuner/executor/cache.h"

namespace ndtune::testing {
namespace {

Timestamp local_time(int hour, int minute) {
  std::tm parts{.tm_min = minute, .tm_hour = hour, .tm_mday = 15, .tm_year = 127, .tm_isdst = -1};
  return Timestamp(std::chrono::seconds(std::mktime(&parts)));
}

TEST(Window, MayPassMidnight) {
  const Window night("22:00-05:30");
  EXPECT_TRUE(night.contains(local_time(22, 0)));
  EXPECT_TRUE(night.contains(local_time(5, 29)));
  EXPECT_FALSE(night.contains(local_time(5, 30)));
  EXPECT_FALSE(Window("9:00-17:00").contains(local_time(8, 59)));
  EXPECT_TRUE(Window().contains(local_time(0, 0)));
  for (const char* bad : {"22-5", "25:00-01:00", "01:00", "01:00-01:00", "1:5-2:00"}) {
    EXPECT_THAT(error_of([&] { const Window window(bad); }), HasSubstr("write it like")) << bad;
  }
}

TEST(Schedule, TheMostSpecificApplies) {
  const std::vector<Schedule> schedules{
      {"k", "", Seconds(3)}, {"", "", Seconds(1)}, {"", "d", Seconds(2)}, {"k", "e", {}}};
  EXPECT_EQ(schedule_for(schedules, "j", "e")->every, Seconds(1));
  EXPECT_EQ(schedule_for(schedules, "j", "d")->every, Seconds(2));
  EXPECT_EQ(schedule_for(schedules, "k", "d")->every, Seconds(3));
  EXPECT_EQ(schedule_for(schedules, "k", "e")->every, std::nullopt);
}

TEST(Demand, FindsASteadySizeInAFloodOfNewOnes) {
  const ResultTable table(std::make_shared<Kernel>(a_package().kernel), a_gpu(), {});
  Demand demand;
  EXPECT_FALSE(demand.waiting_since(table.kernel().version, a_gpu().id));
  for (std::int64_t n = 1; n < 4000; ++n)
    demand.note(table, table.answer({n % 100 == 0 ? 777777 : n}));
  EXPECT_TRUE(demand.waiting_since(table.kernel().version, a_gpu().id));
  EXPECT_FALSE(demand.take_wish("another device"));
  EXPECT_EQ(demand.take_wish(a_gpu().id)->size, Size{777777});
  EXPECT_FALSE(demand.take_wish(a_gpu().id));
}

TEST(KernelFolder, SeesAnEditedIncludeAndSkipsABadManifest) {
  const TemporaryFolder folder;
  folder.write("k/kernel.json", a_manifest(R"({"code": "#include \"a.h\""})").dump());
  folder.write("bad/kernel.json", "{");
  KernelFolder watched(folder / "");
  EXPECT_EQ(watched.changes().size(), 1);
  EXPECT_TRUE(watched.changes().empty());
  folder.write("k/a.h", "int appeared;");
  EXPECT_THAT(watched.changes().at(0).kernel.source, HasSubstr("appeared"));
}

TEST(Cache, DropsTheOldestProgramsWhole) {
  namespace fs = std::filesystem;
  const TemporaryFolder folder;
  for (const char* file : {"pocl/A/old/x/1", "pocl/A/old/2", "pocl/A/new/1", "programs/p"})
    folder.write(file, std::string(100, 'x'));
  for (const char* file : {"pocl/A/old/x/1", "pocl/A/old/2"}) {
    fs::last_write_time(folder / file, fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  trim_cache(folder / "", 350);
  EXPECT_FALSE(fs::exists(folder / "pocl/A/old"));
  EXPECT_TRUE(fs::exists(folder / "pocl/A/new/1") && fs::exists(folder / "programs/p"));
}

}  // namespace
}  // namespace ndtune::testing

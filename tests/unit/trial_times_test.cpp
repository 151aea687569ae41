#include "server/store/catalog.h"
#include "server/store/job_rows.h"
#include "server/store/trial_rows.h"
#include "tests/support/helpers.h"

namespace ndtune::testing {
namespace {

class TrialTimes : public ::testing::Test {
 protected:
  TrialTimes() {
    catalog.set_present({a_gpu()});
    catalog.add(package, Origin::api);
    database.write([&](Sql& sql) { insert_job(sql, job); });
  }

  [[nodiscard]] TrialRows rows() const { return {job.id, package.kernel.manifest, {4096}}; }
  void save(const TrialRows& into, std::int64_t wpi) {
    database.write([&](Sql& sql) {
      into.mark_launching(sql, config(wpi, 64));
      into.save(sql, {.config = config(wpi, 64), .time_us = 1});
    });
  }
  void store(const char* elapsed) {
    database.write(
        [&](Sql& sql) { sql.exec(std::string("UPDATE trials SET elapsed = ") + elapsed); });
  }
  Json timeline() {
    return database.read([&](Sql& sql) { return rows().timeline(sql, 0, 99, false); });
  }

  TemporaryFolder folder;
  Database database{folder / "db"};
  Catalog catalog{database};
  KernelPackage package = a_package();
  Job job{.version = package.kernel.version, .device = a_gpu().id, .request = {.sizes = {{4096}}}};
};

TEST_F(TrialTimes, AResumedJobGoesOnFromItsLastTrial) {
  save(rows(), 1);
  store("1000");
  const TrialRows resumed = rows();
  save(resumed, 2);
  save(resumed, 4);
  const Json trials = timeline();
  EXPECT_GE(trials[1].at("elapsed"), 1000);
  EXPECT_GE(trials[2].at("elapsed"), trials[1].at("elapsed"));
  EXPECT_LT(trials[2].at("elapsed"), 1500);
}

TEST_F(TrialTimes, TimingATrialAgainDoesNotMoveIt) {
  save(rows(), 1);
  store("7");
  save(rows(), 1);
  EXPECT_EQ(timeline()[0].at("elapsed"), 7);
  store("NULL");
  save(rows(), 1);
  EXPECT_FALSE(timeline()[0].contains("elapsed"));
}

}  // namespace
}  // namespace ndtune::testing

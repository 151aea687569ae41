#include "server/store/catalog.h"
#include "server/store/job_rows.h"
#include "server/store/prior_rows.h"
#include "server/store/state_folder.h"
#include "server/store/trial_rows.h"
#include "tests/support/helpers.h"

namespace ndtune::testing {
namespace {

class Store : public ::testing::Test {
 protected:
  Store() {
    catalog.set_present({device});
    catalog.add(package, Origin::api);
  }

  void change(const std::function<void(Sql&)>& work) { catalog.change_results(subject, work); }
  void win(const Config& winner, std::optional<std::int64_t> search = {}, std::int64_t n = 4096) {
    change([&](Sql& sql) {
      save_result(sql, subject, {.size = {n}, .finalists = {{winner, 1}}, .driver = "1"}, search,
                  nullptr);
    });
  }
  Config served() { return catalog.table("k", "")->answer({4096}).config; }
  std::vector<std::string> causes() {
    std::vector<std::string> list;
    for (const HistoryEntry& entry :
         database.read([&](Sql& sql) { return load_history(sql, subject, {}, INT64_MAX, 99); })) {
      list.insert(list.begin(), entry.cause);
    }
    return list;
  }
  Job add_job(Job::State state) {
    Job job{.version = package.kernel.version,
            .device = device.id,
            .request = {.sizes = {{4096}}},
            .state = state};
    if (job.finished()) job.finished_at = now();
    database.write([&](Sql& sql) {
      insert_job(sql, job);
      update_job(sql, job);
    });
    return job;
  }

  TemporaryFolder folder;
  Database database{folder / "db"};
  Catalog catalog{database};
  Device device = a_gpu();
  KernelPackage package = a_package();
  Subject subject{package.kernel, device.id};
  const Manifest& manifest = package.kernel.manifest;
};

TEST_F(Store, ServesResultsOnlyToTheirOwnVersion) {
  win(config(2, 32));
  EXPECT_TRUE(catalog.add(a_package(R"({"code": "edited WPI"})"), Origin::api));
  EXPECT_TRUE(catalog.table("k", "")->results().empty());
  catalog.add(package, Origin::api);
  EXPECT_EQ(served(), config(2, 32));
  EXPECT_FALSE(catalog.add(a_package(R"({"code": "bundled"})"), Origin::bundled));
  EXPECT_EQ(Catalog(database).table("k", device.id)->answer({4096}).config, config(2, 32));
}

TEST_F(Store, MarksResultsStaleUnderANewDriver) {
  win(config(2, 32));
  EXPECT_FALSE(catalog.table("k", "")->answer({4096}).stale);
  device.driver = "2";
  catalog.set_present({device});
  EXPECT_TRUE(catalog.table("k", "")->answer({4096}).stale);
}

TEST_F(Store, KeepsEachChangeOfWinnerAndWalksBackThroughThem) {
  for (const std::int64_t wpi : {1, 2, 2, 4}) win(config(wpi, 32));
  const auto back = [&](std::optional<std::int64_t> to = {}) {
    change([&](Sql& sql) { roll_back(sql, subject, {4096}, to); });
  };
  back();
  EXPECT_EQ(served(), config(2, 32));
  back();
  EXPECT_EQ(served(), config(1, 32));
  EXPECT_THAT(error_of([&] { back(); }), HasSubstr("no earlier winner"));
  back(3);
  win(config(8, 32));
  EXPECT_EQ(served(), config(4, 32)) << "a rollback pins";
  change([&](Sql& sql) { set_pinned(sql, subject, {4096}, false); });
  win(config(8, 32));
  EXPECT_EQ(served(), config(8, 32));
  EXPECT_THAT(causes(), ElementsAre("tuned", "tuned", "tuned", "rolled_back", "rolled_back",
                                    "rolled_back", "unpinned", "tuned"));
}

TEST_F(Store, BlamesALaunchOnlyForDeathsThatRepeat) {
  Job stopped = add_job(Job::State::running);
  const Job killed = add_job(Job::State::running);
  const TrialRows stopped_rows(stopped.id, manifest, {4096});
  const TrialRows rows(killed.id, manifest, {4096});
  database.write([&](Sql& sql) {
    stopped_rows.mark_launching(sql, config(1, 32));
    stopped.state = Job::State::queued;
    update_job(sql, stopped);
    const auto die_during = [&](const std::vector<std::int64_t>& launches) {
      update_job(sql, killed);
      for (const std::int64_t wpi : launches) rows.mark_launching(sql, config(wpi, 32));
      EXPECT_EQ(recover_jobs(sql).at(1).interruptions, 1);
    };
    rows.save(sql, {config(1, 32), Outcome::ok, 5});
    for (int deaths = 1; deaths < kDeathsToBlame; ++deaths) die_during({1, 2, 4});
    die_during({8});
    EXPECT_TRUE(rows.first_failures(sql).empty());

    die_during({4});
    EXPECT_TRUE(stopped_rows.load(sql).empty());
    EXPECT_EQ(write_outcome_counts(rows.count(sql)).dump(),
              R"({"ok":1,"wrong":0,"build_failed":0,"refused":0,"crashed":1,"timeout":0})");
    EXPECT_EQ(rows.first_failures(sql).at(0).config, config(4, 32));
  });
}

TEST_F(Store, ForgetsWhatFormat4BlamedForOneDeath) {
  win(config(2, 32));
  const TrialRows rows(add_job(Job::State::done).id, manifest, {4096});
  database.write([&](Sql& sql) {
    rows.save(sql,
              {config(1, 32), Outcome::crashed, 0, 0, "ndtune itself died during this launch"});
    rows.save(sql, {config(4, 32), Outcome::crashed, 0, 0, "the driver's process died"});
    sql.exec(
        "DROP TABLE interrupted_launches; DROP TABLE variant_sources; PRAGMA user_version = 4");
  });
  Database migrated(folder / "db");
  const auto trials = migrated.read([&](Sql& sql) { return rows.load(sql); });
  EXPECT_THAT(trials, ElementsAre(::testing::Field(&Trial::config, config(4, 32))));
  EXPECT_EQ(Catalog(migrated).table("k", device.id)->count(), 1);
}

TEST_F(Store, TakesAResultFromTheFutureForTheOldest) {
  const Result result{
      .size = {4096}, .finalists = {{config(2, 32), 1}}, .at = now() + std::chrono::days(2)};
  change([&](Sql& sql) {
    save_result(sql, subject, result, {}, nullptr);
    EXPECT_THAT(sizes_older_than(sql, package.kernel.version, device.id, now()),
                ElementsAre("n:4096"));
  });
  EXPECT_EQ(catalog.table("k", "")->find({4096})->at, Timestamp());
}

TEST_F(Store, PrunesOldTrialsButNotTheSearchBehindAWinner) {
  const Job old = add_job(Job::State::done);
  const Job search = add_job(Job::State::done);
  const Job waiting = add_job(Job::State::queued);
  win(config(2, 32), search.id);
  database.write([&](Sql& sql) {
    for (const Job& job : {old, search})
      TrialRows(job.id, manifest, {4096}).save(sql, {config(2, 32), Outcome::ok, 5});
    prune_jobs(sql, now() + std::chrono::days(29));
    EXPECT_TRUE(load_job(sql, old.id));
    prune_jobs(sql, now() + std::chrono::days(31));
    EXPECT_FALSE(load_job(sql, old.id));
    EXPECT_TRUE(TrialRows(old.id, manifest, {4096}).load(sql).empty());
    EXPECT_TRUE(load_job(sql, waiting.id));
    EXPECT_EQ(load_priors(sql, a_package(R"({"code": "a new version WPI"})").kernel, device, {99})
                  .at(0)
                  .size(),
              1);
  });
  EXPECT_EQ(served(), config(2, 32));
  EXPECT_THAT(causes(), ElementsAre("tuned"));
}

TEST_F(Store, RollsAFailedWriteBack) {
  EXPECT_THROW(database.write([&](Sql& sql) {
    forget_kernel(sql, "k");
    sql.exec("nonsense");
  }),
               std::runtime_error);
  EXPECT_EQ(database.read(load_registrations).size(), 1);
}

TEST_F(Store, RefusesNewerAndForeignFilesUntouched) {
  using ::testing::ThrowsMessage;
  database.write([](Sql& sql) { sql.exec("PRAGMA user_version = 99"); });
  EXPECT_THAT([&] { const Database opened(folder / "db"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("from a newer ndtune")));
  const std::string notes(4096, 'x');
  folder.write("notes", notes);
  EXPECT_THAT([&] { const Database opened(folder / "notes"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("move it away")));
  EXPECT_EQ(std::filesystem::file_size(folder / "notes"), notes.size());
}

TEST_F(Store, HasOneOwnerAndAPrivateToken) {
  const auto state = make_state_folder(folder / "a/state");
  auto lock = StateLock::acquire(state);
  EXPECT_TRUE(lock);
  EXPECT_FALSE(StateLock::acquire(state));
  ensure_token(state);
  const std::string token = read_token(state);
  EXPECT_EQ(read_token(state), token);
  EXPECT_EQ(std::filesystem::status(state / "token").permissions(), std::filesystem::perms(0600));
  lock.reset();
  EXPECT_TRUE(StateLock::acquire(state));
}

}  // namespace
}  // namespace ndtune::testing

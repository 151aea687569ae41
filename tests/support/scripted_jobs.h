#pragma once

// A scheduler whose clock and jobs do only what a test tells them to.

#include <atomic>
#include <condition_variable>
#include <map>
#include <thread>

#include "server/jobs/scheduler.h"
#include "tests/support/helpers.h"

namespace ndtune::testing {

/// Stands in for `run_job`. A job runs until it is stopped, or until the test ends it.
class ScriptedRunner {
 public:
  /// Runs in the job's thread. It may throw whatever `run_job` does.
  using Ending = std::function<void(Job&)>;

  void run(Job& job, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    running_[job.id] = stop;
    changed_.notify_all();
    const bool ends = changed_.wait(lock, stop, [&] { return endings_.contains(job.id); });
    running_.erase(job.id);
    if (!ends) throw Stopped();
    endings_.extract(job.id).mapped()(job);
  }

  /// Ends the job's present run, or else its next.
  void end(std::int64_t id, Ending ending) {
    const std::scoped_lock lock(mutex_);
    endings_[id] = std::move(ending);
    changed_.notify_all();
  }

  /// Waits for the job to start. True if it has, and nobody has asked it to stop.
  bool keeps_running(std::int64_t id) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, kHang, [&] { return running_.contains(id); }) &&
           !running_.at(id).stop_requested();
  }

  /// Only a test that fails waits this long.
  static constexpr std::chrono::seconds kHang{20};

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::int64_t, std::stop_token> running_;
  std::map<std::int64_t, Ending> endings_;
};

/// One card, a kernel `k` and a real database.
class ScriptedJobs : public ::testing::Test {
 protected:
  using Ids = std::vector<std::int64_t>;
  using Reason = JobRequest::Reason;

  ScriptedJobs() {
    catalog.set_present({gpu, other_gpu});
    catalog.add(package, Origin::api);
    restart(/*resume=*/true);
  }

  /// Replaces the scheduler, as a new process on the same state would.
  void restart(bool resume) {
    scheduler.reset();
    scheduler = std::make_unique<Scheduler>(
        context, demand, resume,
        [this](const JobContext&, const Instance&, Job& job, const std::stop_token& stop,
               const auto&) { runner.run(job, stop); });
    scheduler->set_instances({card(gpu, "first")});
  }

  static Instance card(const Device& model, const std::string& physical) {
    return {model, "", 0, physical};
  }

  void advance(std::chrono::seconds time) { elapsed += time.count(); }

  /// A window of an hour that opens in two.
  [[nodiscard]] Window later_window() const {
    const std::time_t seconds = context.clock.wall().time_since_epoch().count();
    std::tm local{};
    std::ignore = localtime_r(&seconds, &local);
    return Window(fmt::format("{}:00-{}:00", (local.tm_hour + 2) % 24, (local.tm_hour + 3) % 24));
  }

  /// The jobs that hold a device, once the scheduler has acted on all that has happened.
  Ids running() { return scheduler->dispatch(); }

  /// Waits until the job's thread has given up its device.
  void await_exit(std::int64_t id) {
    const auto deadline = std::chrono::steady_clock::now() + ScriptedRunner::kHang;
    while (std::ranges::count(running(), id) > 0) {
      ASSERT_LT(std::chrono::steady_clock::now(), deadline) << "job " << id << " still runs";
      std::this_thread::yield();
    }
  }

  void end(std::int64_t id, ScriptedRunner::Ending ending = [](Job&) {}) {
    ASSERT_THAT(running(), ::testing::Contains(id));
    runner.end(id, std::move(ending));
    await_exit(id);
  }

  Job stored(std::int64_t id) {
    return database.read([&](Sql& sql) { return load_job(sql, id).value_or(Job{}); });
  }

  /// Newest first.
  std::vector<Job> all_jobs() {
    return database.read(
        [](Sql& sql) { return load_jobs(sql, {"", INT64_MAX, INT32_MAX, true}, {}); });
  }

  /// In the past, because the store distrusts dates in the future. A winter noon is far from any
  /// change to summer time.
  const Timestamp start = parse_timestamp("2024-01-15T12:00:00Z");
  std::atomic<std::int64_t> elapsed{0};
  const Device gpu = a_gpu();
  const Device other_gpu = a_gpu("Other GPU");
  const KernelPackage package = a_package();
  TemporaryFolder folder;
  Database database{folder / "ndtune.db"};
  Catalog catalog{database};
  WorkerPool pool{{"/nonexistent", folder / "cache"}};
  Counters counters;
  Demand demand;
  const JobContext context{
      database,
      catalog,
      pool,
      counters,
      nullptr,
      {[this] { return JobClock::Instant(std::chrono::seconds(elapsed.load())); },
       [this] { return start + std::chrono::seconds(elapsed.load()); }}};
  ScriptedRunner runner;
  std::unique_ptr<Scheduler> scheduler;
};

}  // namespace ndtune::testing

#pragma once

#include <deque>
#include <filesystem>
#include <future>
#include <optional>

#include "server/jobs/kernel_folder.h"
#include "server/jobs/planner.h"
#include "server/jobs/upstream.h"

namespace ndtune {

struct ServiceOptions {
  enum class Role : std::uint8_t {
    reader,  ///< runs no jobs, so it needs no StateLock
    tuner,   ///< runs the jobs that it is given
    daemon,  ///< also resumes old jobs and keeps results current
  };

  std::filesystem::path state;
  std::filesystem::path executable = "/proc/self/exe";
  Role role = Role::reader;
  std::optional<std::filesystem::path> kernels = {};  ///< empty: the bundled ones
  Seconds budget{10};  ///< per size, for the jobs that the daemon starts
  Seconds rescan_every{300};
  std::optional<Schedule> schedule = {};  ///< to be stored before any job is planned
  std::optional<UpstreamOptions> upstream = {};
  std::string trouble = {};  ///< why a daemon is only a reader
};

/// Everything behind the REST interface, wired together. Thread-safe.
class Service {
 public:
  /// Opens the database.
  explicit Service(ServiceOptions options);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  /// Returns once the devices have been listed. A daemon does not hold a lookup back for that if
  /// the store knows its `device` by that id.
  void await_devices(std::string_view device = {});

  /// A daemon has all bundled kernels or none. A command registers the one that it needs.
  void offer_bundled(const std::string& name);
  /// See `Scheduler::unsaved`.
  [[nodiscard]] std::vector<Job> unsaved_jobs() const {
    return scheduler_ ? scheduler_->unsaved() : std::vector<Job>{};
  }
  /// Throws InputError in a reader.
  Scheduler& scheduler();
  /// Empty unless this is a daemon. Also if the queue is long: the kernel then waits for room.
  std::vector<std::int64_t> queue_outdated(const std::string& name);
  [[nodiscard]] Inventory inventory() const;
  /// Erases the recorded kernels, and all compiled code, since a cache does not tell whose it is.
  /// Returns how many there were.
  int erase_captured();

  Database& database() { return database_; }
  Catalog& catalog() { return catalog_; }
  Demand& demand() { return demand_; }
  Counters& counters() { return counters_; }
  /// Why nothing can be stored now, or empty.
  [[nodiscard]] std::string trouble() const {
    return options_.trouble.empty() ? database_.trouble() : options_.trouble;
  }
  /// Stops its jobs, so that no request waits for one.
  void close();

 private:
  /// True if anything has changed.
  bool adopt(Inventory inventory);
  void register_own_kernels();
  [[nodiscard]] std::vector<Registration> maintained_kernels();
  void plan_later(const std::string& name);
  std::vector<std::int64_t> plan(Planner& planner, const std::string& name);
  void plan_waiting_kernels(Planner& planner, const std::stop_token& stop);
  void keep_current(const std::stop_token& stop);
  void tidy();

  ServiceOptions options_;
  std::optional<KernelFolder> folder_;
  WorkerPool pool_;
  std::future<Inventory> first_inventory_;  ///< drivers load while the database opens
  std::once_flag listing_;
  std::atomic<bool> listed_{false};
  Database database_;
  Catalog catalog_;
  Demand demand_;
  Counters counters_;
  mutable std::mutex mutex_;
  Inventory inventory_;
  std::unique_ptr<Upstream> upstream_;
  std::optional<Scheduler> scheduler_;
  std::optional<Planner> planner_;
  std::deque<KernelPackage> unregistered_;  ///< the upkeep's own; they wait for room on the disk
  std::deque<std::string> unplanned_;  ///< kernels that wait for room in the queue; under `mutex_`
  std::jthread upkeep_;
};

}  // namespace ndtune

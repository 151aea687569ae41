#pragma once

#include <memory>
#include <optional>

#include "tuner/executor/executor.h"
#include "tuner/executor/worker_pool.h"
#include "tuner/model/kernel.h"

namespace ndtune {

/// What all workers of one job have in common. The references outlive them.
struct Assignment {
  WorkerPool& pool;
  const Instance& instance;
  const KernelPackage& package;
  Seconds trial_timeout;
};

/// The request that gives a worker a kernel and its data.
Json request_to_load(const char* op, const KernelPackage& package);
/// Puts a worker back in the pool, without its kernel, if it is still sound.
void unload_and_keep(WorkerPool& pool, const Instance& instance,
                     std::unique_ptr<WorkerProcess> worker);

/// A worker's place. When the worker is lost, the next call starts another and brings it back to
/// the same kernel, size and reference. After an Accident, the same call does. Not thread-safe.
class WorkerSession {
 public:
  /// Holds a session's worker still, and keeps it from starting another. The time does not count
  /// against its limits. Another thread may be using the session.
  class Pause {
   public:
    explicit Pause(WorkerSession& session);
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    std::scoped_lock<std::mutex> lock_;
    WorkerProcess* worker_;
  };

  WorkerSession(const Assignment& assignment, std::stop_token stop)
      : assignment_(assignment), stop_(std::move(stop)) {}
  WorkerSession(const WorkerSession&) = delete;
  WorkerSession& operator=(const WorkerSession&) = delete;
  ~WorkerSession();

  /// Starts a worker and opens the device now, not at first need.
  void open();
  /// Has the driver compile ndtune's own kernels, which its cache then gives to other workers.
  void warm_up();

  /// The longest that one launch may take. The session must have been opened.
  [[nodiscard]] Seconds launch_limit() const;
  [[nodiscard]] bool has_watchdog() const { return watchdog_; }

  /// Sets the size, reference and data, which `establish` or the next launch then sets up.
  void aim(const Size& size, const Config& reference, const DataSet& data = {});
  /// For the size that it is aimed at.
  Trial build(const Config& config, const char* form = "plain");
  Trial establish();
  Trial repeat();
  /// `limit` is for the launch alone.
  Trial check(const Config& config, Order order, Seconds limit);
  /// On failure, `failure` says what happened.
  std::optional<Timings> time(const std::vector<Config>& configs, std::size_t rounds, Seconds limit,
                              Trial& failure);

 private:
  // These make one attempt.
  void try_open();
  Trial try_build(const Config& config, const char* form);
  Trial try_establish();
  std::optional<Timings> try_time(const std::vector<Config>& configs, std::size_t rounds,
                                  Seconds limit, Trial& failure);
  /// Asks for something that launches the kernel, each time for at most `limit`.
  Trial launch(Json request, const Config& config, Seconds limit);
  /// A lost worker makes a failed trial.
  Trial ask(const Json& request, const Config& config, Seconds limit, Json* reply = nullptr);
  Trial ask_sharing(const Json& request, const Config& config, Seconds limit);
  [[nodiscard]] std::shared_lock<std::shared_mutex> share_host() const;
  void require_established();
  [[nodiscard]] const Manifest& manifest() const { return assignment_.package.kernel.manifest; }

  const Assignment& assignment_;
  std::stop_token stop_;
  std::mutex replacing_;  ///< held to change `worker_`, and to read it from another thread
  std::unique_ptr<WorkerProcess> worker_;
  Size size_;
  Config reference_;
  DataSet data_;
  bool watchdog_ = false;
  bool established_ = false;
  bool sharpened_ = false;
  bool may_poison_ = true;
};

}  // namespace ndtune

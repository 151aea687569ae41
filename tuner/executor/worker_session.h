#pragma once

#include <functional>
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
  /// Why a reference that builds with these params must not be launched. Empty if it may be.
  std::function<std::string(const std::vector<std::int64_t>&)> objection = {};
};

/// Puts a worker back in the pool, without its kernel, if it is still sound.
void unload_and_keep(WorkerPool& pool, const Instance& instance,
                     std::unique_ptr<WorkerProcess> worker);

/// A worker with a kernel loaded, and what it takes to replace that worker. After a crash or a
/// timeout, the next call starts another and brings it to the same kernel, size and reference.
/// After an Accident, the same call does so and tries again. Not thread-safe.
class WorkerSession {
 public:
  /// While it lives, the session's worker is stopped and cannot be replaced. That time does not
  /// count against its limits. Another thread may be using the session.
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
  /// Builds the configuration's program for the size given to `aim`.
  Trial build(const Config& config, protocol::Form form = protocol::Form::plain);
  Trial establish();
  Trial repeat();
  /// `limit` is for the launch alone.
  Trial check(const Config& config, Order order, Seconds limit);
  /// On failure, `failure` says what happened.
  std::optional<Timings> time(const std::vector<Config>& configs, std::size_t rounds, Seconds limit,
                              Trial& failure);

 private:
  // Each of these makes one attempt, and may throw Accident.
  void try_open();
  Trial try_build(const Config& config, protocol::Form form);
  Trial try_establish();
  std::optional<Timings> try_time(const std::vector<Config>& configs, std::size_t rounds,
                                  Seconds limit, Trial& failure);
  /// Sends a request that launches the kernel, each time for at most the request's `limit`.
  template <typename Asked>
  Trial launch(const Asked& request, const Config& config);
  /// Sends a request whose reply is a Verdict. Losing the worker gives a failed one.
  template <typename Asked>
  typename Asked::Reply ask(const Asked& request, Seconds limit);
  /// Like `ask`, but first waits until no CPU device is being timed.
  template <typename Asked>
  Trial ask_sharing(const Asked& request, const Config& config, Seconds limit);
  [[nodiscard]] std::shared_lock<std::shared_mutex> share_host() const;
  /// Brings a new worker to the current size, reference and data.
  void require_established();

  const Assignment& assignment_;
  std::stop_token stop_;
  std::mutex replacing_;  ///< held to change `worker_`, and to read it from another thread
  std::unique_ptr<WorkerProcess> worker_;
  Size size_;
  Config reference_;
  DataSet data_;
  bool watchdog_ = false;
  bool established_ = false;
  bool poisoned_ = false;
  bool may_poison_ = true;  ///< false once the reference has failed on poisoned outputs
};

}  // namespace ndtune

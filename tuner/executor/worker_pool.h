#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "tuner/executor/worker_process.h"
#include "tuner/model/device.h"

namespace ndtune {

/// One way to reach one piece of hardware.
struct Instance {
  Device device;
  std::string driver_library;
  std::size_t index = 0;  ///< among that driver's devices
  std::string physical;   ///< equal for instances that share hardware

  bool operator==(const Instance&) const = default;
};

struct Inventory {
  std::vector<Instance> instances;
  std::vector<std::string> problems;  ///< drivers that did not work, and why
};

/// Starts workers and keeps idle ones warm. Thread-safe.
class WorkerPool {
 public:
  explicit WorkerPool(WorkerSetup setup) : setup_(std::move(setup)) {}
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool() { retire(Seconds(0)); }

  /// Asks each installed driver for its devices, in a process of its own, so that one that crashes
  /// or hangs hides no other.
  Inventory discover(const std::stop_token& stop = {});

  std::unique_ptr<WorkerProcess> take(const Instance& instance);
  void put_back(const Instance& instance, std::unique_ptr<WorkerProcess> worker);
  /// Ends the workers that have been idle for that long, which frees their device memory.
  void retire(Seconds idle);
  /// Starts ending all idle workers, without waiting for their drivers to let go.
  void kill_idle();

  /// Timing a CPU device needs the host's cores to itself. The workers of other devices share them.
  [[nodiscard]] std::shared_lock<std::shared_mutex> share_host();
  [[nodiscard]] std::unique_lock<std::shared_mutex> own_host();

  [[nodiscard]] const WorkerSetup& setup() const { return setup_; }

 private:
  struct Idle {
    Instance instance;
    std::unique_ptr<WorkerProcess> worker;
    std::chrono::steady_clock::time_point since;
  };

  Inventory probe(const std::string& library, const std::stop_token& stop);

  WorkerSetup setup_;
  std::mutex mutex_;
  std::list<Idle> idle_;
  std::mutex turnstile_;  ///< keeps a stream of builds from starving the timing
  std::shared_mutex host_;
};

}  // namespace ndtune

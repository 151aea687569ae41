#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "tuner/executor/macro_cache.h"
#include "tuner/executor/worker_process.h"
#include "tuner/model/device.h"

namespace ndtune {

/// How long opening a device may take. Drivers open contexts one at a time, so a worker may wait
/// for many others.
inline constexpr Seconds kOpenLimit{60};

/// A device as one driver presents it. Two drivers may present the same hardware.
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

  /// The path of the OpenCL loader that workers use. Throws std::runtime_error if there is none.
  [[nodiscard]] std::string find_loader() const;

  /// The idle worker for that instance that was put back last, or else a new one.
  std::unique_ptr<WorkerProcess> take(const Instance& instance);
  /// Keeps a worker for the next `take`. It must have no kernel loaded.
  void put_back(const Instance& instance, std::unique_ptr<WorkerProcess> worker);
  /// Ends the workers that have been idle for that long, which frees their device memory.
  void retire(Seconds idle);
  /// Starts ending all idle workers, without waiting for their drivers to let go.
  void kill_idle();

  /// A lock on the host's cores. Timing a CPU device takes it exclusively, and the workers of other
  /// devices share it for each request.
  [[nodiscard]] std::shared_lock<std::shared_mutex> share_host();
  [[nodiscard]] std::unique_lock<std::shared_mutex> own_host();

  [[nodiscard]] const WorkerSetup& setup() const { return setup_; }
  /// What tells a worker to open that instance. It creates the folder for program binaries.
  [[nodiscard]] protocol::DeviceChoice choice_of(const Instance& instance) const;
  /// What `predefined_macros` has learnt.
  MacroCache& macros() { return macros_; }

 private:
  struct Idle {
    Instance instance;
    std::unique_ptr<WorkerProcess> worker;
    Seconds since{0};  ///< by the steady clock
  };

  Inventory probe(const std::string& library, const std::stop_token& stop);

  WorkerSetup setup_;
  MacroCache macros_;
  std::mutex mutex_;
  std::list<Idle> idle_;  ///< the most recently used first
  std::mutex
      turnstile_;  ///< held while waiting for `host_`, so that sharers cannot starve an owner
  std::shared_mutex host_;
};

}  // namespace ndtune

#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tuner/base/json.h"
#include "tuner/executor/worker_clock.h"

namespace ndtune {

/// How a worker's process ended.
struct WorkerExit {
  std::string how;               ///< such as "exit status 7" or "Segmentation fault"
  bool from_outside = false;     ///< by a signal that neither its own fault nor we caused
  std::string last_errors = {};  ///< the end of what it wrote to standard error
};

/// The operating system's side of a worker: a process and its pipes. It decides nothing, which is
/// left to WorkerProcess, so tests can put a script in its place. Destroying it ends the process.
/// Only `set_paused` is thread-safe.
class WorkerLink {
 public:
  WorkerLink() = default;
  WorkerLink(const WorkerLink&) = delete;
  WorkerLink& operator=(const WorkerLink&) = delete;
  virtual ~WorkerLink() = default;

  /// Sends a message and waits for the reply, calling `keep_waiting` many times a second. Returns
  /// nothing if that returned false, or if the worker is gone.
  virtual std::optional<Json> exchange(const Json& message,
                                       const std::function<bool()>& keep_waiting) = 0;

  /// Does not wait for the process to end.
  virtual void kill() = 0;
  /// Kills the process if need be, and waits for it to end.
  virtual WorkerExit await_exit() = 0;
  /// Stops or continues the process and its children.
  virtual void set_paused(bool paused) = 0;

  [[nodiscard]] virtual bool alive() const = 0;
  /// Whether a signal has stopped it, whoever sent that.
  [[nodiscard]] virtual bool is_stopped() const = 0;
  [[nodiscard]] virtual Seconds cpu_time() const = 0;
  /// Why it could not write the files of a build now. Empty if it could.
  [[nodiscard]] virtual std::string lack_of_build_room() const = 0;
};

struct WorkerSetup;

/// Starts a worker that loads only that OpenCL driver. It inherits nothing but its pipes, and ends
/// when this process does. SIGPIPE must be ignored. Throws std::system_error.
std::unique_ptr<WorkerLink> spawn_worker(const WorkerSetup& setup,
                                         const std::string& driver_library);

/// How workers are started and timed. Only tests replace `spawn` and `clock`.
struct WorkerSetup {
  std::filesystem::path executable;  ///< run as `executable worker`
  std::filesystem::path cache;       ///< for our binaries and the drivers' own
  std::function<decltype(spawn_worker)> spawn = spawn_worker;
  std::shared_ptr<const WorkerClock> clock = std::make_shared<WorkerClock>();
};

}  // namespace ndtune

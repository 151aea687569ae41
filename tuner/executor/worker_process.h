#pragma once

#include <sys/types.h>

#include <atomic>
#include <filesystem>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include "tuner/executor/accident.h"
#include "tuner/executor/protocol/verdict.h"

namespace ndtune {

/// Thrown out of any wait whose stop token fires.
class Stopped : public std::runtime_error {
 public:
  Stopped() : std::runtime_error("stopped") {}
};

/// The worker died of its own fault, or was killed for passing its deadline.
class WorkerLost : public std::runtime_error {
 public:
  WorkerLost(Outcome outcome, const std::string& detail)
      : std::runtime_error(detail), outcome_(outcome) {}
  [[nodiscard]] Outcome outcome() const { return outcome_; }

 private:
  Outcome outcome_;
};

struct WorkerSetup {
  std::filesystem::path executable;  ///< run as `executable worker`
  std::filesystem::path cache;       ///< for our binaries and the drivers' own
};

/// A freshly spawned process that loads one OpenCL driver. It inherits nothing but its pipes, and
/// ends when this object or this process does. Not thread-safe. SIGPIPE must be ignored.
class WorkerProcess {
 public:
  /// Throws std::system_error.
  WorkerProcess(const WorkerSetup& setup, const std::string& driver_library);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  /// Throws WorkerLost, Accident, Stopped, or std::runtime_error if the worker reports a broken
  /// environment. After any of them the worker is dead. Time for which this process is suspended
  /// does not count towards `limit`.
  Json call(const Json& request, Seconds limit, const std::stop_token& stop);

  /// Does not wait, so that many workers can give up their contexts at once.
  void kill();
  /// Stops or continues it with its children. A call's limit does not run down meanwhile. Unlike
  /// the rest, this may be called from any thread.
  void set_paused(bool paused);
  [[nodiscard]] bool alive() const;
  /// Throws Accident, and kills the worker, if it has no room for the files that a build writes.
  /// `failure` is what gave cause to ask.
  void require_room(const std::string& failure);
  [[nodiscard]] Seconds cpu_time() const;

 private:
  /// Keeps the end of what the worker writes to standard error.
  void drain_errors();
  [[nodiscard]] bool is_stopped() const;
  [[noreturn]] void report_death();

  std::vector<std::filesystem::path> build_folders_;
  pid_t pid_ = 0;
  bool killed_ = false;
  std::atomic<bool> paused_ = false;
  Descriptor requests_, replies_, errors_;
  std::string last_words_;
};

}  // namespace ndtune

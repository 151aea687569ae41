#pragma once

#include <chrono>

#include "tuner/base/running_clock.h"
#include "tuner/base/text.h"

namespace ndtune {

/// The time by which workers are supervised. Only differences between readings mean anything.
/// This class gives the host's time, and tests derive one that they control. Thread-safe.
class WorkerClock {
 public:
  WorkerClock() = default;
  WorkerClock(const WorkerClock&) = delete;
  WorkerClock& operator=(const WorkerClock&) = delete;
  virtual ~WorkerClock() = default;

  /// Runs all the time. It tells how long a worker has been idle.
  [[nodiscard]] virtual Seconds steady() const {
    return std::chrono::steady_clock::now().time_since_epoch();
  }
  /// Stands still while this process is suspended; see RunningClock. Deadlines go by it.
  [[nodiscard]] virtual Seconds running() const { return RunningClock::now().time_since_epoch(); }
};

}  // namespace ndtune

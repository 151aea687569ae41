#pragma once

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

namespace ndtune {

/// A steady clock that stands still while the process is suspended, as by Ctrl-Z or a debugger.
/// It takes a long gap between two readings for a suspension, so whoever waits by it must read it
/// several times a second. Thread-safe.
struct RunningClock {
  using duration = std::chrono::steady_clock::duration;
  using time_point = std::chrono::time_point<RunningClock, duration>;

  static time_point now() {
    constexpr duration kLongestGap = std::chrono::milliseconds(500);
    static std::mutex mutex;
    static std::chrono::steady_clock::time_point read = std::chrono::steady_clock::now();
    static time_point running;
    const std::scoped_lock lock(mutex);
    const auto before = std::exchange(read, std::chrono::steady_clock::now());
    return running += std::min(read - before, kLongestGap);
  }
};

}  // namespace ndtune

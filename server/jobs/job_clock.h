#pragma once

#include <chrono>
#include <functional>

#include "tuner/base/text.h"

namespace ndtune {

/// The time by which jobs are planned and started. Tests replace it. Both functions are
/// thread-safe.
struct JobClock {
  using Instant = std::chrono::steady_clock::time_point;

  std::function<Instant()> steady = [] {
    return std::chrono::steady_clock::now();
  };  ///< for delays
  std::function<Timestamp()> wall = now;  ///< for windows, and for what is stored

  [[nodiscard]] Instant after(Seconds delay) const {
    return steady() + std::chrono::duration_cast<Instant::duration>(delay);
  }
};

}  // namespace ndtune

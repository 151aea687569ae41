#pragma once

#include <cstdint>
#include <string>

#include "tuner/base/text.h"
#include "tuner/model/trial.h"

namespace ndtune {

/// How long a build may take, unless the limit on a launch is longer.
inline constexpr Seconds kLeastBuildLimit{30};
/// A worker holds each buffer as it is and as it starts, and an output also as it should end and as
/// it was before poisoning.
inline constexpr std::int64_t kBufferCopies = 4;

/// How a build or a launch went in a worker. With its configuration, this makes a Trial.
struct Verdict {
  Outcome outcome = Outcome::ok;
  std::string detail = {};
  bool tainted = false;  ///< the worker's memory or context can no longer be trusted
  double time_us = 0;
  std::int64_t own_local_bytes = 0;
  Cause cause = Cause::unknown;
};

}  // namespace ndtune

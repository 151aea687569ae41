#pragma once

#include "tuner/base/channel.h"
#include "tuner/base/descriptor.h"
#include "tuner/model/trial.h"

namespace ndtune {

/// How long a build may take, unless the limit on a launch is longer.
inline constexpr Seconds kLeastBuildLimit{30};

/// A worker's verdict on a launch.
struct Verdict {
  Outcome outcome = Outcome::ok;
  std::string detail = {};
  bool tainted = false;  ///< the worker's memory or context can no longer be trusted
  double time_us = 0;
  std::int64_t own_local_bytes = 0;
  Cause cause = Cause::unknown;
};

Json write_verdict(const Verdict& verdict);
Verdict read_verdict(const Json& json);

}  // namespace ndtune

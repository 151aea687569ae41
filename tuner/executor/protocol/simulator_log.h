#pragma once

#include <string_view>
#include <vector>

#include "tuner/executor/protocol/finding.h"
#include "tuner/model/launch.h"

namespace ndtune {

/// What Oclgrind wrote during one launch.
struct SimulatorLog {
  std::vector<Finding> findings;  ///< the first of each kind, the gravest first
  bool gave_up = false;           ///< it met something that it cannot simulate

  /// The plan's buffers must have been its context's first, made in the manifest's order.
  static SimulatorLog parse(std::string_view text, const Manifest& manifest, const Plan& plan);
};

}  // namespace ndtune

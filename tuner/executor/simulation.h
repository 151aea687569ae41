#pragma once

// What a simulator makes of a launch. It sees each access to memory, but is so slow that it gets
// small sizes that stand for the tuned one.

#include <functional>
#include <optional>
#include <vector>

#include "tuner/executor/protocol/finding.h"
#include "tuner/model/launch.h"

namespace ndtune {

/// One simulated launch.
struct SimulatedLaunch {
  bool complete = false;
  std::vector<Finding> findings = {};  ///< the gravest first
  bool unsupported = false;            ///< it ended early, and not for lack of time
  double time_us = 0;
};

struct Simulation {
  bool ran = false;  ///< false if there is no simulator, or it cannot run this kernel in time
  /// The launch does this at the tuned size, as far as can be told.
  std::optional<Finding> fault = {};
  /// It does this at `other_size`, and perhaps at no tuned one.
  std::optional<Finding> fault_elsewhere = {};
  Size other_size = {};
  bool unsettled = false;  ///< whether it does that at the tuned size too took too long to see
  std::optional<Finding> doubt = {};

  [[nodiscard]] bool is_clean() const { return ran && !fault && !unsettled && !doubt; }
};

/// Runs the launch at a size, for a limited time. Several threads may call it at once.
using SimulateAt = std::function<SimulatedLaunch(const Size& size, Scrutiny scrutiny)>;

/// Checks the bounds at a small size like the tuned one. If `thorough`, it also tries a ragged
/// size, and looks closer at a kernel that depends on its group. An access beside a buffer may come
/// from the small size alone, so that is looked for at the tuned size too.
Simulation simulate_launch(const Manifest& manifest, const DeviceLimits& limits, const Size& tuned,
                           const Config& config, bool thorough, const SimulateAt& simulate_at);

}  // namespace ndtune

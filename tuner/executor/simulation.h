#pragma once

// Checking a launch in a simulator. That sees each access to memory, but is so slow that it mostly
// runs small sizes in place of the tuned one.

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
  /// A fault that the launch has at the tuned size, as far as can be told.
  std::optional<Finding> fault = {};
  /// A fault that it has at `other_size`, and perhaps at no tuned size.
  std::optional<Finding> fault_elsewhere = {};
  Size other_size = {};
  bool unsettled = false;  ///< time ran out while looking for that fault at the tuned size
  std::optional<Finding> doubt = {};  ///< something that may be harmless, such as a race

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

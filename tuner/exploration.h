#pragma once

#include <chrono>
#include <map>

#include "tuner/rig.h"
#include "tuner/search/kernel_space.h"
#include "tuner/search/strategy.h"

namespace ndtune {

/// The latest trial of each configuration.
using Trials = std::map<Config, Trial>;

struct ExplorationLimits {
  std::chrono::steady_clock::time_point not_before;  ///< the strategy may not settle earlier
  std::chrono::steady_clock::time_point deadline;
};

/// What those of the trials that lie in a space say about it.
Prior observations(const std::vector<Trial>& trials, const Coordinates& coordinates);

/// Screens what the strategy proposes, keeping builders and the device busy, until it settles, runs
/// out of points or meets the deadline. `trials` holds the reference's, and any from before an
/// interruption, which are not repeated; the new ones are added.
void explore(Rig& rig, Strategy& strategy, const Coordinates& coordinates,
             const ExplorationLimits& limits, Trials& trials, Journal& journal);

}  // namespace ndtune

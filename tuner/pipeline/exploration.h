#pragma once

#include <list>
#include <map>

#include "tuner/base/running_clock.h"
#include "tuner/executor/executor.h"
#include "tuner/search/kernel_space.h"
#include "tuner/search/strategy.h"

namespace ndtune {

/// The latest trial of each configuration.
using Trials = std::map<Config, Trial>;

struct ExplorationLimits {
  RunningClock::time_point not_before;  ///< the strategy may not settle earlier
  RunningClock::time_point deadline;
};

/// What those of the trials that lie in a space say about it.
Prior observations(const std::vector<Trial>& trials, const Coordinates& coordinates);

/// A strategy at work.
struct Search {
  std::unique_ptr<Strategy> strategy;
  Coordinates coordinates;
  std::list<Config> building = {};  ///< proposals that builders have been given
};

/// Gives each idle builder a new program. False if the strategy ran out of them.
bool feed_builders(Executor& executor, Search& search);

/// Screens what the strategy proposes, keeping builders and the device busy, until it settles, runs
/// out of points or meets the deadline. `trials` holds the reference's, and any from before an
/// interruption, which are not repeated; the new ones are added.
void explore(Executor& executor, Search& search, const ExplorationLimits& limits, Trials& trials,
             Journal& journal);

}  // namespace ndtune

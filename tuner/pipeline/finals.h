#pragma once

// Who enters a run's race, under which rules, and whether the device was quiet enough for it.

#include <vector>

#include "tuner/pipeline/evaluator.h"
#include "tuner/pipeline/race.h"

namespace ndtune {

RaceRules race_rules(const Evaluator& evaluator);
/// For confirming an earlier winner.
RaceRules quick_race_rules(const Evaluator& evaluator);

/// The trials of one source whose rough times deserve a place in the race.
std::vector<Config> shortlist(const Evaluator& evaluator, SourceId source);

/// Admits the incumbents and the challengers, and times them. Those that fail meanwhile are noted.
Race run_race(Evaluator& evaluator, const std::vector<Config>& incumbents,
              const std::vector<Config>& challengers, const RaceRules& rules);

/// Throws Disturbed if other programs take too large a share of the device.
void require_load_below_limit(double load);
/// Throws Disturbed if the run needs quiet and a race did not have it.
void require_quiet(const Evaluator& evaluator, const Race& race, const Contender& winner);

}  // namespace ndtune

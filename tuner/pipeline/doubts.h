#pragma once

// What a run's trials and times, taken together, say against its result. Each is empty if there is
// nothing to say.

#include <optional>
#include <string>
#include <vector>

#include "tuner/pipeline/evaluator.h"

namespace ndtune {

/// If nothing agrees with the reference, the likeliest one to be wrong is the reference. Other
/// groups do not count against one whose own group is evident.
std::string doubt_reference(const Evaluator& evaluator, bool group_is_evident);

/// Other local sizes agree with the reference, which says nothing of a fault in its params.
std::string doubt_params(const Evaluator& evaluator);

struct TimingDoubt {
  std::string text;
  bool dead_timer = false;  ///< otherwise the times are too noisy
};

/// Why the times of a race cannot rank its contenders, who come in the order of its ranking.
std::optional<TimingDoubt> doubt_times(const std::vector<const Contender*>& ranked,
                                       const Config& reference);

/// The configurations that gave a wrong output or crashed, as `Suspects` takes them.
std::vector<Config> seen_wrong(const Evaluator& evaluator);

}  // namespace ndtune

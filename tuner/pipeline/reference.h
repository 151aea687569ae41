#pragma once

#include <functional>
#include <string>

#include "tuner/pipeline/evaluator.h"

namespace ndtune {

/// How a run's reference came about.
struct ReferenceChoice {
  /// Why nothing could be the reference; then nothing else here counts.
  std::optional<Trial> failure = {};
  std::string note = {};              ///< for the user, if it is not the manifest's default
  std::vector<Config> rejected = {};  ///< these could not be launched, or were seen to go wrong
  bool group_is_evident = false;      ///< the user, the source or the simulator points to its group
  bool others_fault = false;          ///< the simulator saw a likelier group go wrong
};

/// Finds the configuration whose output counts as right, makes it the evaluator's, and establishes
/// it. That is the default, unless the manifest leaves a choice and the default does not work.
/// Where the result can depend on the group, it has the group that the kernel was written for.
/// `meanwhile` is called once, while the first candidate is being simulated.
ReferenceChoice choose_reference(Evaluator& evaluator, const std::function<void()>& meanwhile);

}  // namespace ndtune

#pragma once

// What a run must know of its reference before anything is compared with it. Where the reference
// will not do, these finish the result, and say why in its warning.

#include <vector>

#include "tuner/pipeline/evaluator.h"
#include "tuner/pipeline/reference.h"
#include "tuner/pipeline/searcher.h"

namespace ndtune {

/// Tries the chosen reference on the manifest's data sets, and narrows the search to what can be
/// compared with it safely. False if it is broken. Throws InputError if the size cannot be tuned.
bool accept_reference(Evaluator& evaluator, const ReferenceChoice& choice, Searcher& searcher,
                      Result& result);

/// Whether the reference gives the same output again, in any order of its items, and in a time
/// that the device can measure.
bool is_repeatable(Evaluator& evaluator, Result& result);

/// Whether the times of these contenders mean anything. If not, only the reference is offered.
bool can_rank(Evaluator& evaluator, const std::vector<const Contender*>& ranked, Result& result);

}  // namespace ndtune

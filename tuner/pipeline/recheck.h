#pragma once

// The quick path of a retune: the incumbent's finalists race again, and nothing is searched.

#include <vector>

#include "tuner/pipeline/evaluator.h"

namespace ndtune {

/// Whether what a result says of variants is still true: they were searched for in the code that is
/// on offer now, and that holds for their params. True also if there was no code, and is none now.
bool variants_stand(const Result& result, const VariantOffer& offer);

/// Whether the run asks for a recheck, and the verification of the incumbent's winners still
/// stands.
bool may_recheck(const Evaluator& evaluator);

/// Races the incumbent's finalists, with `incumbents` as in Race. If its winners still win in about
/// their old time, fills in `result` with the new times and the old evidence. Otherwise returns
/// false, and leaves it alone. Throws Disturbed.
bool confirm_incumbent(Evaluator& evaluator, const std::vector<Config>& incumbents, Result& result);

}  // namespace ndtune

#pragma once

#include "tuner/pipeline/verifier.h"

namespace ndtune {

// The part of a run that belongs to the rewritten source. Each step takes a verified result with
// the winner of the kernel's own source, and adds to its `rewritten`.

/// Searches for at most `limit`, and holds a race against that winner.
void tune_variants(TuningState& state, Seconds limit, Result& result);

/// Measures the incumbent's best variant again, without a search. False if that is no longer right,
/// or if the rewritten source has changed since.
bool confirm_variants(TuningState& state, Result& result);

/// Drops the variants that fail a closer look, and finds the fastest that may be served at other
/// sizes.
void verify_variants(Verifier& verifier, Result& result);

}  // namespace ndtune

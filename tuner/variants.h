#pragma once

#include "tuner/contest.h"

namespace ndtune {

// The part of a run that belongs to the rewritten source. Each step takes a verified result with
// the winner of the kernel's own source, and adds to its `rewritten`.

/// Searches for at most `limit`, and holds a final against that winner.
void tune_variants(Contest& contest, Seconds limit, Result& result);

/// Measures the incumbent's best variant again, without a search. False if that is no longer right,
/// or if the rewritten source has changed since.
bool confirm_variants(Contest& contest, Result& result);

/// Finds the fastest variant that may be served at other sizes, and leaves the rig at one of them.
void prove_variants(Contest& contest, Result& result);

}  // namespace ndtune

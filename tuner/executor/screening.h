#pragma once

// How many launches a candidate gets during the search. Those near the best get the most.

namespace ndtune {

/// Whether a candidate's checked launch on a GPU was so slow that timing it would change nothing.
bool is_clear_loser_on_gpu(double time_us, double best_us);

/// How many more timed launches a candidate is worth after its first, which took `time_us`. It may
/// be none. `warm_cache` is the manifest's.
double further_rounds(double time_us, double best_us, bool cpu, bool warm_cache);

}  // namespace ndtune

#pragma once

// How what a run has seen enters its result.

#include <string>
#include <vector>

#include "tuner/pipeline/evaluator.h"
#include "tuner/pipeline/verifier.h"

namespace ndtune {

/// Does nothing for an empty text.
void add_warning(const std::string& text, Result& result);

/// Makes a race's ranking the finalists. The result is broken if the reference did not survive.
void record_ranking(const Evaluator& evaluator, const std::vector<const Contender*>& ranked,
                    Result& result);

/// Puts a finalist ahead of all others. False if it is no finalist.
bool put_first(const Config& config, Result& result);

/// Examines finalists until it has the fastest that may be served at other sizes: one of the own
/// source, whose winner must have been found right, and one variant. Drops the variants if their
/// best is wrong, or if none would ever be served.
void record_evidence(const Evaluator& evaluator, Verifier& verifier, Result& result);

/// Keeps only the rivals that a lookup or a recheck has a use for.
void drop_distant_rivals(const Evaluator& evaluator, Result& result);

/// Warns of what the trials say against the reference, and calls the result unverified if they say
/// enough.
void record_doubts(const Evaluator& evaluator, bool group_is_evident, Result& result);

/// Keeps the failures that lookups at other sizes must know of.
void record_failures(const Evaluator& evaluator, const Verifier& verifier, Result& result);

}  // namespace ndtune

#pragma once

// Refusing a size whose launches would take too long, with a size that would do.

#include "tuner/pipeline/evaluator.h"

namespace ndtune {

/// On a GPU that may drive a display, a long launch resets the device. There, this launches
/// `config` at smaller sizes first, and throws InputError if the tuned size would come near that.
void require_safe_launch(Evaluator& evaluator, const Config& config);

/// Throws InputError if launches that take as long as the reference's would overrun a firm budget.
void require_time_to_tune(const Evaluator& evaluator, double reference_us);

/// False if a firm budget is nearly spent, and launches are so slow that variants would overrun it.
bool can_afford_variants(const Evaluator& evaluator, Seconds left);

/// The fewest items that a group may have. Smaller ones leave most of a GPU's lanes idle, and
/// could take long enough for its watchdog.
std::int64_t smallest_safe_group(const Evaluator& evaluator, double reference_us);

}  // namespace ndtune

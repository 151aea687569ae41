#pragma once

#include "tuner/lookup/answer.h"

namespace ndtune {

/// Why an app should keep its own launch, which is known to work, instead of taking an answer.
/// Null if it should take the answer; otherwise a literal.
const char* reason_to_keep(const Launch& own, const Manifest& manifest, const Answer& answer);

}  // namespace ndtune

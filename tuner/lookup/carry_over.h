#pragma once

#include "tuner/lookup/answer.h"

namespace ndtune {

/// Whether a `nearest` answer can be expected to be no slower than the default. It cannot if its
/// launch is largely padding, as on a thin shape, or leaves idle most of a device that the default
/// would fill. A large gain at the tuned size makes up for some of either.
bool carries_over(const Manifest& manifest, const Device& device, const Answer& answer);

}  // namespace ndtune

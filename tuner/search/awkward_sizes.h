#pragma once

#include <vector>

#include "tuner/spec/launch.h"

namespace ndtune {

/// Sizes at which tails and bounds go wrong: tiny, prime, and just off a multiple. Each is moved up
/// to the first at which both `config` and a default are legal, since only those could be served.
std::vector<Size> awkward_sizes(const Manifest& manifest, const DeviceLimits& limits,
                                const Size& tuned, const Config& config);

}  // namespace ndtune

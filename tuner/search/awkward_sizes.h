#pragma once

#include <vector>

#include "tuner/model/launch.h"

namespace ndtune {

/// Sizes at which tails and bounds go wrong: tiny, prime, and just off a multiple. Each is moved up
/// to the first at which `config` is legal, and has a baseline to be compared with, which comes
/// with it. That is `reference`, with another group if it needs one and the group does not matter.
std::vector<std::pair<Size, Config>> awkward_sizes(const Manifest& manifest,
                                                   const DeviceLimits& limits, const Size& tuned,
                                                   const Config& config, const Config& reference);

}  // namespace ndtune

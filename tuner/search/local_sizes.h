#pragma once

#include <vector>

#include "tuner/model/launch.h"

namespace ndtune {

/// The local sizes to search. If the device and the constraints leave at most 256, that is all of
/// them. Otherwise each length is a power of two or three times one, a divisor of the global size,
/// a number that the manifest names or, along x, a multiple of 32. `all` lifts that rule.
std::vector<Extent> local_sizes(const Manifest& manifest, const DeviceLimits& limits,
                                const Size& size, bool all);

}  // namespace ndtune

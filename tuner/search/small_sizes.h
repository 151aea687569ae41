#pragma once

// Sizes that stand in for a tuned one where a launch must be quick. Changing a size variable that
// is a macro makes another program, so only `small_size` does, for one that sets a global size.

#include <optional>
#include <vector>

#include "tuner/model/launch.h"

namespace ndtune {

/// A small size at which all `configs` are legal. Each variable keeps its remainder by some power
/// of two, so that what divides the tuned size evenly divides this one. It has two groups along
/// each dimension if that takes little. It is the tuned size if there is no smaller.
Size small_size(const Manifest& manifest, const DeviceLimits& limits, const Size& tuned,
                const std::vector<Config>& configs);

/// A size a little below `size`, so that tails and padding come into play, if one is legal.
std::optional<Size> ragged_size(const Manifest& manifest, const DeviceLimits& limits,
                                const Size& size, const Config& config);

/// The tuned size, with its largest variables halved until the buffers take at most that fraction
/// of their bytes. Nothing if the configuration allows no such size.
std::optional<Size> shrunk_size(const Manifest& manifest, const DeviceLimits& limits,
                                const Size& tuned, const Config& config, double fraction);

}  // namespace ndtune

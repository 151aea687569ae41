#pragma once

#include "tuner/spec/launch.h"

namespace ndtune {

/// Whether a configuration that was tuned at one size can be expected to be no slower than the
/// default at another. It is not if its launch there is largely padding, as on a thin shape, or if
/// it leaves idle most of a device that the default would fill.
bool carries_over(const Manifest& manifest, const Device& device, const Size& tuned,
                  const Size& size, const Config& config, const Plan& plan);

}  // namespace ndtune

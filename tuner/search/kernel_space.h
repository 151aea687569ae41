#pragma once

#include <optional>

#include "tuner/search/space.h"
#include "tuner/spec/launch.h"

namespace ndtune {

/// The legal configurations of a kernel on a device at a size. The axes are the params and then,
/// if it is searched, the local size. Points of one program stand together.
/// A large space is sampled, unless `whole` is set; then over a million points throw InputError.
/// The manifest must outlive the space.
Space kernel_space(const Manifest& manifest, const DeviceLimits& limits, const Size& size,
                   bool whole);

Config to_config(const Point& point, const Manifest& manifest);
/// Nothing if the configuration leaves a searched local size to the driver.
std::optional<Point> to_point(const Config& config, const Manifest& manifest);

}  // namespace ndtune

#pragma once

#include <optional>

#include "tuner/model/launch.h"
#include "tuner/search/space.h"

namespace ndtune {

/// The legal configurations of a kernel on a device at a size. The axes are the params and then,
/// if it is searched, the local size. Points of one program stand together.
/// A large space is sampled, unless `whole` is set; then over a million points throw InputError.
/// The manifest must outlive the space.
Space kernel_space(const Manifest& manifest, const DeviceLimits& limits, const Size& size,
                   bool whole);

/// The same, of only those `configs` that are legal.
Space listed_space(const Manifest& manifest, const DeviceLimits& limits, const Size& size,
                   const std::vector<Config>& configs);

/// How the points of a space and configurations correspond.
struct Coordinates {
  std::function<Config(const Point&)> config;
  /// Nothing for one of another space, or one that leaves a searched local size to the driver.
  std::function<std::optional<Point>(const Config&)> point;
};

/// Those of `kernel_space`. The manifest must outlive them.
Coordinates kernel_coordinates(const Manifest& manifest);

/// What decides speed on most devices, whichever settings bring it about.
std::vector<double> describe_geometry(const std::optional<Plan>& plan);

}  // namespace ndtune

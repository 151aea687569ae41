#pragma once

// Which work-groups a kernel may get if its result can depend on them. Most such kernels have
// unwritten rules: a power of two, a fixed tile, at least so many items.

#include <vector>

#include "tuner/model/device.h"
#include "tuner/model/manifest.h"

namespace ndtune {

/// GPUs allow no more items, so no portable kernel is written for more.
inline constexpr std::int64_t kLargestPortableGroup = 1024;

inline std::int64_t volume(const Extent& extent) { return extent[0] * extent[1] * extent[2]; }

/// What people guess for a kernel of that many dimensions: 64 items, wide along x.
Extent common_group(std::size_t dimensions);

/// The group that a kernel seems written for, or else the common one.
Extent likeliest_group(const Manifest& manifest);

/// How unlike `target` a group is. Of two that are as far off, the larger is a little closer.
double distance(const Extent& group, const Extent& target);

/// Whether the user's constraints say anything about the local size.
bool constrains_group(const Manifest& manifest);

/// Whether a configuration's group may be tried with no more said by the user. If the group
/// matters, each length must be a power of two, or one that the constraints single out, and the
/// group must not outgrow the kernel's fixed `__local` arrays.
bool is_usual_group(const Manifest& manifest, const Size& size, const Config& config);

/// The groups that a kernel could have been written for, likeliest first. They need not be legal.
std::vector<Extent> plausible_groups(const Manifest& manifest, const DeviceLimits& limits,
                                     const Extent& target);

}  // namespace ndtune

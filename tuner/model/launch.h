#pragma once

// The one definition of a legal launch, for the search, the workers, the server and the client.

#include <optional>
#include <string>
#include <vector>

#include "tuner/model/device.h"
#include "tuner/model/manifest.h"

namespace ndtune {

/// No driver runs larger groups well, and some emulators claim no limit.
inline constexpr std::int64_t kLargestGroup = 8192;

/// One `clEnqueueNDRangeKernel`.
struct Launch {
  std::size_t dimensions = 1;
  Extent global{1, 1, 1};
  std::optional<Extent> local;  ///< empty: the driver chooses
  Extent work{1, 1, 1};         ///< the items that the kernel needs, before any padding or merging
};

/// A configuration worked out for one size.
struct Plan {
  std::vector<Launch> launches;      ///< one per stage
  std::vector<std::int64_t> counts;  ///< elements per argument; 0 for a scalar
  Bindings bindings{};
  std::int64_t buffer_bytes = 0;  ///< of all buffers together
};

/// The plan, or nothing if the launch would be illegal; then `why`, if given, gets the reason.
/// `own_local_bytes` is the local memory that the built kernel takes beside its arguments.
std::optional<Plan> plan_launch(const Manifest& manifest, const DeviceLimits& limits,
                                const Size& size, const Config& config,
                                std::int64_t own_local_bytes = 0, std::string* why = nullptr);

/// The original global size along each dimension where a variant's own code must stop a
/// padded launch, and 0 elsewhere. The launch must be legal.
Extent guarded_ends(const Manifest& manifest, const Size& size, const Config& config);

/// Bindings with the size and the params set, and the rest 1.
Bindings bind_variables(const Manifest& manifest, const Size& size,
                        const std::vector<std::int64_t>& params);

/// Calls `visit` with each local size of `dimensions` that the device allows.
template <typename Visit>
void for_each_local_size(const DeviceLimits& limits, std::size_t dimensions, Visit visit) {
  const std::int64_t group = std::min(limits.group_size, kLargestGroup);
  const auto most = [&](std::size_t d, std::int64_t taken) {
    return d < dimensions ? std::min(limits.local_size[d], group / taken) : 1;
  };
  for (std::int64_t z = 1; z <= most(2, 1); ++z) {
    for (std::int64_t y = 1; y <= most(1, z); ++y) {
      for (std::int64_t x = 1; x <= most(0, y * z); ++x) visit(Extent{x, y, z});
    }
  }
}

}  // namespace ndtune

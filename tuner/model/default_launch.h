#pragma once

// The launch that a kernel gets before it is tuned, and where nothing tuned applies.

#include <optional>
#include <string>
#include <vector>

#include "tuner/model/launch.h"

namespace ndtune {

/// `config` if it is legal at this size, or else the same params with the legal group closest to
/// its own, or to the likeliest. Where there is none, `why` gets the reason.
std::optional<Config> adapt_config(const Manifest& manifest, const DeviceLimits& limits,
                                   const Size& size, Config config, std::string* why = nullptr);

/// Whether adapting gave another group to a kernel that is known to be written for one, although
/// the device has room for that. Such a launch is not served unless tuning has proven it.
bool departs_from_its_group(const Manifest& manifest, const DeviceLimits& limits,
                            const Config& original, const Config& adapted);

/// The manifest's `reference`, adapted. Its output is right, and its time is the baseline.
std::optional<Config> default_config(const Manifest& manifest, const DeviceLimits& limits,
                                     const Size& size, std::string* why = nullptr);

/// The default, and then up to `most - 1` legal stand-ins for it with other params, those with the
/// fewest changes first. A manifest that gives the params of its `reference` has no stand-ins.
std::vector<Config> first_configs(const Manifest& manifest, const DeviceLimits& limits,
                                  const Size& size, std::size_t most);

/// The first of `first_configs`. Throws InputError if there is none.
Config require_default(const Manifest& manifest, const Device& device, const Size& size);

}  // namespace ndtune

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

#include "tuner/spec/text.h"

namespace ndtune {

/// The cores that this process may run on.
std::size_t usable_cores();

/// The time for which those cores have been busy since boot, whoever kept them so.
Seconds busy_time();

/// Removes the oldest programs under `folder` until at most `limit` bytes are left.
/// No worker may be using it.
void trim_cache(const std::filesystem::path& folder, std::uintmax_t limit);

}  // namespace ndtune

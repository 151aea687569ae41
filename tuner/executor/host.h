#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>

#include "tuner/base/text.h"

namespace ndtune {

/// The cores that this process may run on.
std::size_t usable_cores();

/// The time for which those cores have been busy since boot, whoever kept them so.
Seconds busy_time();

/// Why a file of that size cannot be written in a folder. Empty if it can, or if there is no
/// folder.
std::string lack_of_room(const std::filesystem::path& folder, off_t bytes);

}  // namespace ndtune

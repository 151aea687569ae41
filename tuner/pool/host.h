#pragma once

#include <cstddef>

#include "tuner/spec/text.h"

namespace ndtune {

/// The cores that this process may run on.
std::size_t usable_cores();

/// The time for which those cores have been busy since boot, whoever kept them so.
Seconds busy_time();

}  // namespace ndtune

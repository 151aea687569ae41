#pragma once

#include <string_view>

#include "tuner/model/manifest.h"

namespace ndtune {

/// Reads from a self-contained source whether the searched local size can change the result, and
/// which group the kernel seems written for: the one that fills its fixed `__local` arrays, with an
/// item for each index that it compares a local id with. Accepts any text.
GroupUse read_group_use(const Manifest& manifest, std::string_view source);

}  // namespace ndtune

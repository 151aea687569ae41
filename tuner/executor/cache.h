#pragma once

#include <cstdint>
#include <filesystem>

namespace ndtune {

/// Removes the oldest programs under `folder` until at most `limit` bytes are left.
/// No worker may be using it.
void trim_cache(const std::filesystem::path& folder, std::uintmax_t limit);

}  // namespace ndtune

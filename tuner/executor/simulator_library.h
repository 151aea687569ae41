#pragma once

#include <filesystem>
#include <optional>

namespace ndtune {

/// Oclgrind's driver library, if it is installed. `NDTUNE_OCLGRIND` names one in another place, or
/// none if it is empty.
std::optional<std::filesystem::path> find_simulator();

}  // namespace ndtune

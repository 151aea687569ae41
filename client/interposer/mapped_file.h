#pragma once

#include <filesystem>
#include <span>

namespace ndtune::interposer {

/// Makes a file of zeros that only its owner can read, and maps it for the rest of the process's
/// life, since a driver may still be writing there at any time. Throws std::system_error.
std::span<char> map_new_file(const std::filesystem::path& path, std::size_t bytes);

}  // namespace ndtune::interposer

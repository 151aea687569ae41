#pragma once

#include <filesystem>
#include <string>

namespace ndtune {

// Work on a database file from outside, which neither migrates nor changes it, and which a running
// daemon does not notice. Failures throw std::runtime_error, naming the file.

/// Writes a consistent copy, readable by its owner only, and syncs it. `target` must not exist.
void back_up(const std::filesystem::path& database, const std::filesystem::path& target);

/// Reads all of it, and describes it if it is sound and this version can use it.
std::string examine(const std::filesystem::path& database);

}  // namespace ndtune

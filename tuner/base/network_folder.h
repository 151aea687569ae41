#pragma once

#include <filesystem>
#include <string>

namespace ndtune {

/// Whether other hosts may see this path too, going by the file system of its nearest existing
/// folder.
bool is_on_network(const std::filesystem::path& path);

/// This host's name, fit to name a file.
std::string host_name();

}  // namespace ndtune

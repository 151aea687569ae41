#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace ndtune {

/// SHA-256 in lower-case hexadecimal.
std::string sha256(std::string_view bytes);

std::string to_base64(std::string_view bytes);
/// Throws InputError.
std::string from_base64(std::string_view text);

/// The contents of a regular file. Throws InputError if it is unreadable or over `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

/// Replaces a file atomically, with mode 0600. Throws std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace ndtune

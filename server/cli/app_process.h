#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ndtune {

/// Runs a command, passing on the signals that are sent to this process. Unless `run_folder` is
/// empty, the interposer is loaded into it and its children. Returns its wait status. Call before
/// starting any thread. One that cannot be executed ends with 126 or 127. Throws InputError if the
/// interposer is missing.
int run_app(const std::vector<std::string>& command, const std::filesystem::path& run_folder);

/// Ends this process as one with that wait status ended.
[[noreturn]] void end_like(int wait_status);

}  // namespace ndtune

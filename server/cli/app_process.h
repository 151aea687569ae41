#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ndtune {

/// Runs a command with the interposer loaded into it and its children, passing on the signals that
/// are sent to this process. Returns its wait status. Call before starting any thread.
/// One that cannot be executed ends with 126 or 127. Throws InputError if the interposer is
/// missing.
int run_interposed(const std::vector<std::string>& command,
                   const std::filesystem::path& run_folder);

/// Ends this process as one with that wait status ended.
[[noreturn]] void end_like(int wait_status);

}  // namespace ndtune

#pragma once

#include <filesystem>

namespace ndtune {

/// Makes `state` if it is a host's own folder in a shared home, and does not exist yet. It starts
/// with the token that all those hosts use, and with a copy of the database that releases up to 0.2
/// kept for them all. That database is only read. Throws std::runtime_error.
void inherit_shared_state(const std::filesystem::path& state);

}  // namespace ndtune

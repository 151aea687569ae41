#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tuner/base/descriptor.h"

namespace ndtune {

/// Makes the folder, readable by its owner only, unless it exists. Throws std::system_error.
std::filesystem::path make_state_folder(const std::filesystem::path& state);

inline std::filesystem::path database_file(const std::filesystem::path& state) {
  return state / "ndtune.db";
}

/// The right to run jobs on a state folder. The system drops it when the process dies.
class StateLock {
 public:
  /// Nothing if another process has it. Throws std::system_error.
  static std::optional<StateLock> acquire(const std::filesystem::path& state);

  /// Tells commands and apps on this host where the daemon listens.
  void announce(const std::string& url) const;

 private:
  StateLock(Descriptor file, bool shared) : file_(std::move(file)), shared_(shared) {}
  Descriptor file_;
  bool shared_;  ///< other hosts may see the folder
};

/// Far more than any token takes, so that a wrong file is refused and not read whole.
inline constexpr std::size_t kLargestTokenFile = 4096;

/// Makes the write token at first need. Call with the StateLock held.
void ensure_token(const std::filesystem::path& state);
/// The token, or one that nobody knows if the folder has none.
std::string read_token(const std::filesystem::path& state);

}  // namespace ndtune

#pragma once

#include <string>
#include <vector>

#include "client/recording/run_folder.h"

namespace ndtune {

/// One site, over all of the app's processes.
struct Recorded {
  std::string name;
  std::string entry;
  Device device;
  Size global;
  std::string left_alone;
  std::uint64_t launches = 0;
  std::uint64_t changed = 0;
  double total_us = 0;  ///< estimated from a few launches
  double share = 0;     ///< of all kernels' time

  [[nodiscard]] std::string key() const { return RunFolder::key(name, device.id); }
};

/// A run's folder under `STATE/run`, from before the app starts until its table is printed.
class Recording {
 public:
  /// Also clears away what killed runs have left.
  explicit Recording(const std::filesystem::path& state);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  /// The one that takes most time first.
  [[nodiscard]] std::vector<Recorded> sites() const;
  /// The manifest of a site that was captured to the end.
  [[nodiscard]] std::optional<std::filesystem::path> manifest_of(const Recorded& site) const;

  static std::filesystem::path root(const std::filesystem::path& state) { return state / "run"; }

  const RunFolder folder;
};

}  // namespace ndtune

#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tuner/lookup/answer.h"

namespace ndtune {

// What `ndtune run` and the interposer in the app tell each other, through files.

/// Names the run's folder in the app's environment.
inline constexpr const char* kRunVariable = "NDTUNE_RUN";

/// One run's folder. A site's name stands for its kernel, source, geometry, device and driver.
struct RunFolder {
  std::filesystem::path path;

  /// An export of all captured kernels.
  [[nodiscard]] std::filesystem::path results() const { return path / "results.json"; }
  /// Holds `NAME.json` for each site: `{"name", "entry", "device", "global"}`, and perhaps
  /// `"left_alone"`, or `"unrecorded"` with the reason why a launch could not be recorded.
  [[nodiscard]] std::filesystem::path sites() const { return path / "sites"; }
  /// Holds a folder for each recorded launch, numbered from 0. It is whole once it has
  /// `kLaunchManifest`.
  [[nodiscard]] std::filesystem::path capture(const std::string& name) const {
    return path / "captures" / name;
  }

  // These outlast the run.

  /// Exists while a site takes too little time to be worth recording.
  [[nodiscard]] std::filesystem::path declined(const std::string& name) const {
    return path.parent_path() / "declined" / name;
  }
  /// Has a line for each time that a site's job failed.
  [[nodiscard]] std::filesystem::path failures(const std::string& name) const {
    return declined(name + ".failures");
  }
  /// The last failure of a site whose job has failed three times, for a day after it. Else empty.
  [[nodiscard]] std::string repeated_failure(const std::string& name) const;
};

inline constexpr const char* kLaunchManifest = "kernel.json";

/// Whether a captured kernel has been tuned under the device's present driver, and by times that
/// could rank its launches.
bool is_current(const ResultTable& table);

/// The launch that replaces the app's own, if one is verified and clearly faster.
std::optional<Answer> change_for(const ResultTable& table);

}  // namespace ndtune

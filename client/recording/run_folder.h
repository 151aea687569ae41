#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "tuner/spec/answer.h"

namespace ndtune {

// What `ndtune run` and the interposer in the app tell each other, through files.

/// Names the run's folder in the app's environment.
inline constexpr const char* kRunVariable = "NDTUNE_RUN";

/// One run's folder. A "key" is a kernel's registered name and a device's id.
struct RunFolder {
  std::filesystem::path path;

  static std::string key(const std::string& name, const std::string& device) {
    return name + "@" + device;
  }

  /// An export of all captured kernels.
  [[nodiscard]] std::filesystem::path results() const { return path / "results.json"; }
  /// Exists once the app has made a call that the interposer watches.
  [[nodiscard]] std::filesystem::path seen() const { return path / "seen"; }
  /// Holds a folder for each process and site, with `kSiteFile` and `kTallyFile`.
  [[nodiscard]] std::filesystem::path sites() const { return path / "sites"; }
  /// Holds `kernel.json`, the files that it names, and `kCompleteFile`.
  [[nodiscard]] std::filesystem::path capture(const std::string& key) const {
    return path / "captures" / key;
  }
  /// Says why a site is not worth capturing again. It outlasts the run.
  [[nodiscard]] std::filesystem::path declined(const std::string& key) const {
    return path.parent_path() / "declined" / key;
  }
};

/// `{"name", "entry", "device", "global", "left_alone"}`
inline constexpr const char* kSiteFile = "site.json";
inline constexpr const char* kTallyFile = "tally";
/// Its one byte turns from 0 to 1 when the device has delivered every buffer.
inline constexpr const char* kCompleteFile = "complete";

/// A site's counters. They are mapped from a file, so they are current however the app ends.
struct Tally {
  std::uint64_t launches = 0;
  std::uint64_t changed = 0;
  /// The times of launches 1, 2, 4, 16, 64 and so on; 0 for those that were not timed.
  std::array<std::uint64_t, 16> sample_ns{};

  /// Thread-safe. Returns the new value.
  static std::uint64_t add(std::uint64_t& counter, std::uint64_t amount) {
    return std::atomic_ref(counter).fetch_add(amount, std::memory_order_relaxed) + amount;
  }
  /// Where launch `number` keeps its time, or null if it is not to be timed.
  std::uint64_t* sample_for(std::uint64_t number);
  [[nodiscard]] double launch_us() const;
};

/// Whether a captured kernel has been tuned under the device's present driver.
bool is_current(const ResultTable& table);

/// The launch that replaces the app's own, if one is verified and clearly faster.
std::optional<Answer> change_for(const ResultTable& table);

}  // namespace ndtune

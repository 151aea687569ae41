#pragma once

#include <string>
#include <vector>

#include "client/recording/counters.h"
#include "client/recording/run_folder.h"

namespace ndtune {

/// One site, over all of the app's processes.
struct Recorded {
  std::string name;
  std::string entry;
  Device device;
  Size global;
  std::string left_alone;
  std::string unrecorded;  ///< why some launch could not be recorded
  std::uint64_t launches = 0;
  std::uint64_t changed = 0;
  double total_us = 0;  ///< estimated from a few launches
  double share = 0;     ///< of all kernels' time

  /// Its results in an export of the captured kernels. Null if it is not there.
  [[nodiscard]] std::shared_ptr<const ResultTable> table_in(const Json& captures) const;
};

/// A run's folder under `STATE/run` and its counters, from before the app starts until its table is
/// printed.
class Recording {
 public:
  /// Also clears away what killed runs have left. Throws std::system_error.
  explicit Recording(const std::filesystem::path& state);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { clear(folder.path); }

  /// The one that takes most time first.
  [[nodiscard]] std::vector<Recorded> sites() const;
  [[nodiscard]] const RunCounters& counters() const { return *counters_; }

  static std::filesystem::path root(const std::filesystem::path& state) { return state / "run"; }

  const RunFolder folder;
  const std::filesystem::file_time_type started = std::filesystem::file_time_type::clock::now();

 private:
  static void clear(const std::filesystem::path& run);
  void clear_leftovers() const;

  RunCounters* counters_ = nullptr;
};

}  // namespace ndtune

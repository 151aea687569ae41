#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <string>

namespace ndtune {

/// What the processes of an app count together about one site.
struct Tally {
  using Counter = std::atomic<std::uint64_t>;

  Counter key;  ///< a hash of the site's name; 0 while the tally is free
  Counter launches;
  Counter changed;
  Counter next_recorded;  ///< the number of the next launch to record
  Counter recordings;
  Counter reserved_bytes;
  /// The times of launches 1, 2, 4, 16, 64 and so on; 0 for those that were not timed.
  std::array<Counter, 16> sample_ns;

  /// Where launch `number` keeps its time, or null if it is not to be timed.
  Counter* sample_for(std::uint64_t number);
  [[nodiscard]] double launch_us() const;
  /// True for one caller at launches 1, 2, 7, 20, 61 and so on, or the first that asks after each.
  bool claim_recording(std::uint64_t number);
};

/// One run's counters. They are in shared memory, so they are current however the app ends, and a
/// disk that fills cannot raise SIGBUS as it can under a mapped file. They stay mapped for the
/// life of the process. Thread-safe.
struct RunCounters {
  std::atomic<bool> seen;          ///< the app made a call that the interposer watches
  std::atomic<bool> without_icd;   ///< its runtime's objects have no dispatch table
  std::atomic<int> write_error;    ///< the errno of a file that could not be written
  std::atomic<std::int64_t> room;  ///< the bytes that recordings may still take
  std::int64_t most_bytes;         ///< what `room` started at
  std::array<Tally, 1024> tallies;

  /// For the run that has this folder. Throws std::system_error.
  static RunCounters& create(const std::filesystem::path& folder);
  /// Null if that run is over, or is on another host.
  static RunCounters* open(const std::filesystem::path& folder);
  static void remove(const std::filesystem::path& folder);

  /// Takes a free one for a new name. Null if none is left.
  Tally* tally_of(const std::string& name);
};

}  // namespace ndtune

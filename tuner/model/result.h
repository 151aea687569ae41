#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tuner/model/manifest.h"

namespace ndtune {

/// A configuration from a run's final.
struct Finalist {
  Config config;
  double time_us = 0;
  std::int64_t own_local_bytes = 0;  ///< see `plan_launch`
  bool portable = false;             ///< it passed at awkward sizes, so it may be served as nearest
  bool strict = false;               ///< it agreed at this size with no help from a tolerance
};

/// What the variants of the rewritten source came to, in a final of their own.
struct Rewritten {
  std::string code_hash;            ///< empty if none was tried
  std::vector<Finalist> finalists;  ///< the best first; empty if none is worth serving
  bool wins = false;                ///< the best beats the winner of the kernel's own source
  double default_time_us = 0;
  std::string problem;  ///< why there is no finalist
};

/// What tuning found for one kernel version, device model and size.
struct Result {
  enum class Verdict : std::uint8_t {
    verified,
    unverified,  ///< only the default is offered, and `warning` says why
    broken,      ///< the default itself fails, so nothing is offered
  };

  /// Counts the changes that made the checks harder to pass.
  static constexpr std::int64_t kChecks = 1;
  static constexpr std::size_t kMostSuspects = 2048;

  Size size;
  Verdict verdict = Verdict::verified;
  std::string warning;
  std::vector<Finalist> finalists;  ///< the winner, then its rivals by time; empty if broken
  double default_time_us = 0;
  double noise = 0;  ///< the relative spread of the winner's samples
  std::string driver;
  Timestamp at;
  bool pinned = false;
  std::vector<Config> unportable = {};  ///< these failed at some size; see `Suspects`
  bool default_fails = false;           ///< and so did the default
  Rewritten rewritten = {};
  std::int64_t checks = kChecks;
  std::optional<Config> reference = {};  ///< what tuning found to work, if it had a choice
  std::vector<Size> default_fails_at = {};
  bool one_group = false;  ///< the group matters, and no other than the reference's is known to do
  bool timed = true;  ///< false if the device's times could rank nothing; then it is unverified
};

Json write_result(const Result& result, const Manifest& manifest);
/// Throws InputError.
Result read_result(const Field& field, const Manifest& manifest);

}  // namespace ndtune

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tuner/model/manifest.h"
#include "tuner/model/variant_sources.h"

namespace ndtune {

/// A configuration from a run's race.
struct Finalist {
  Config config;
  double time_us = 0;
  std::int64_t own_local_bytes = 0;  ///< see `plan_launch`
  bool portable = false;             ///< it passed at awkward sizes, so it may be served as nearest
  bool strict = false;               ///< it agreed at this size with no help from a tolerance
};

/// How the search among variants of generated code went.
struct VariantSearch {
  SourceId source = kOwnSource;  ///< the code on offer; `kOwnSource` if none was looked at
  std::string problem = {};      ///< why none of them is the winner
  /// Releases up to 0.3 raced variants apart, and timed the default again. Only history needs it.
  std::optional<double> separate_default_us = {};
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
  /// The winner comes first, and the first of the own source is the winner for callers that build
  /// no variants. The rest of each kind follow by time. Empty if broken; otherwise some are of the
  /// own source.
  std::vector<Finalist> finalists;
  double default_time_us = 0;
  double noise = 0;  ///< the relative spread of the winner's samples
  std::string driver;
  Timestamp at;
  bool pinned = false;
  std::vector<Config> unportable = {};  ///< these failed at some size; see `Suspects`
  bool default_fails = false;           ///< and so did the default
  VariantSearch variants = {};
  std::int64_t checks = kChecks;
  std::optional<Config> reference = {};  ///< what tuning found to work, if it had a choice
  std::vector<Size> default_fails_at = {};
  bool one_group = false;  ///< the group matters, and no other than the reference's is known to do
  bool timed = true;  ///< false if the device's times could rank nothing; then it is unverified
  bool dead_timer = false;  ///< the cause of that is the device's timer, and not noise

  /// The best finalist of the kernel's own source. Null if there is none.
  [[nodiscard]] const Finalist* own_winner() const;
  /// The best finalist of generated code. Null if there is none.
  [[nodiscard]] const Finalist* best_variant() const;
  [[nodiscard]] bool variant_wins() const {
    return !finalists.empty() && !finalists.front().config.is_own_source();
  }
  /// Removes every finalist of generated code.
  void drop_variants();
};

/// Adds to `used` the code that a result's finalists are built from, where `known` has it.
void collect_sources(const Result& result, const VariantSources& known, VariantSources& used);

/// The JSON lists the variants apart, as `rewritten`, so that any reader may launch the first of
/// `finalists` with its own source.
Json write_result(const Result& result, const Manifest& manifest);
/// Throws InputError.
Result read_result(const Field& field, const Manifest& manifest);

}  // namespace ndtune

#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "tuner/model/manifest.h"

namespace ndtune {

enum class Outcome : std::uint8_t { ok, wrong, build_failed, refused, crashed, timeout };

inline constexpr std::array<const char*, 6> kOutcomeNames{"ok",      "wrong",   "build_failed",
                                                          "refused", "crashed", "timeout"};

inline const char* outcome_name(Outcome outcome) {
  return kOutcomeNames[static_cast<std::size_t>(outcome)];
}

/// The time of a launch on a device whose timer gives none.
inline constexpr double kNoTimeUs = 1e-3;

/// What lies behind a failure, where that changes what to do next.
enum class Cause : std::uint8_t {
  unknown,
  limit,          ///< the built kernel or the driver does not allow the launch
  uncheckable,    ///< the launch may be fine, but there is nothing to compare with
  out_of_bounds,  ///< it reads or writes beside a buffer
  free_order,     ///< it gives the right elements in another order
};

/// What happened when one configuration was tried. A failed trial is data, not an error.
struct Trial {
  Config config;
  Outcome outcome = Outcome::ok;
  double time_us = 0;                ///< from a few launches: good for steering, not for publishing
  std::int64_t own_local_bytes = 0;  ///< see `plan_launch`
  std::string detail = {};           ///< why it failed
  Cause cause = Cause::unknown;      ///< not stored

  [[nodiscard]] bool ok() const { return outcome == Outcome::ok; }
};

}  // namespace ndtune

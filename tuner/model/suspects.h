#pragma once

#include <set>
#include <string>

#include "tuner/model/result.h"

namespace ndtune {

/// What has been seen wrong in any result of one kernel on one device: passing at one size does not
/// undo failing at another.
struct Suspects {
  /// One without a local size stands for its params with any.
  std::set<Config> configs;
  std::set<Size> default_fails_at;
  std::string default_warning;  ///< set if the default has failed

  void add(const Result& result);
  [[nodiscard]] bool includes(const Config& config) const {
    return configs.contains(config) || configs.contains({config.params, std::nullopt});
  }
};

/// Whether a result was checked well enough for this finalist to be served. Those from before
/// `Result::kChecks` are, unless they give an unproven group to a kernel that depends on it.
bool is_proven(const Manifest& manifest, const Result& result, const Finalist& finalist);

}  // namespace ndtune

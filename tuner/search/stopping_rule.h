#pragma once

#include <cstddef>
#include <optional>

namespace ndtune {

/// Says when more search is unlikely to pay, from the trials so far and the model's hopes.
class StoppingRule {
 public:
  /// The counts are of axes with more than one value.
  StoppingRule(std::size_t axes, std::size_t rebuilding_axes)
      : axes_(axes), rebuilding_axes_(rebuilding_axes) {}

  /// `time` is empty for a failure; `built` says whether the trial was its program's first.
  void record(std::optional<double> time, bool built);

  /// `hope` is the largest expected improvement, relative to the best speed, of any untried point;
  /// `build_hope` that of any whose program is new.
  [[nodiscard]] bool settled(double hope, double build_hope) const;

 private:
  std::size_t axes_;
  std::size_t rebuilding_axes_;
  std::optional<double> mark_;  ///< the best time at the last real improvement
  std::size_t idle_trials_ = 0;
  std::size_t idle_builds_ = 0;
};

}  // namespace ndtune

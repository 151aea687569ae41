#pragma once

#include <cstddef>
#include <optional>

namespace ndtune {

/// Says when more search is unlikely to pay, from the trials so far and the model's hopes.
class StoppingRule {
 public:
  /// The counts are of axes with more than one value. `patience` is in trials per axis, and an
  /// improvement must be by `least_gain` to renew it.
  StoppingRule(std::size_t axes, std::size_t rebuilding_axes, double patience, double least_gain)
      : trial_patience_(patience * static_cast<double>(axes + 1)),
        build_patience_(patience * static_cast<double>(rebuilding_axes + 1)),
        least_gain_(least_gain) {}

  /// `time` is empty for a failure; `built` says whether the trial was its program's first.
  void record(std::optional<double> time, bool built);

  /// `hope` is the largest expected improvement, relative to the best speed, of any untried point;
  /// `build_hope` that of any whose program has not been tried.
  [[nodiscard]] bool settled(double hope, double build_hope) const;

 private:
  double trial_patience_;
  double build_patience_;
  double least_gain_;
  std::optional<double> mark_;  ///< the best time at the last real improvement
  std::size_t idle_trials_ = 0;
  std::size_t idle_builds_ = 0;
};

}  // namespace ndtune

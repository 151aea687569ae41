#include "tuner/search/stopping_rule.h"

#include <algorithm>

namespace ndtune {

void StoppingRule::record(std::optional<double> time, bool built) {
  if (time && (!mark_ || *time < *mark_ * (1 - least_gain_))) {
    mark_ = time;
    idle_trials_ = idle_builds_ = 0;
    return;
  }
  ++idle_trials_;
  if (!built) return;
  ++idle_builds_;
  // A program that comes close at its first try deserves some of the trials that need no build.
  constexpr double kClose = 1.2;
  if (time && mark_ && *time < kClose * *mark_ && trial_patience_ > build_patience_ &&
      static_cast<double>(idle_builds_) < build_patience_) {
    idle_trials_ = std::min(idle_trials_, static_cast<std::size_t>(trial_patience_ * 0.75));
  }
}

bool StoppingRule::settled(double hope, double build_hope) const {
  // Models of rugged spaces are overconfident, so little hope only shortens the wait.
  constexpr double kLittleHope = 0.002;
  const auto waited = [](std::size_t idle, double patience, double expected) {
    return expected <= 0 ||
           static_cast<double>(idle) >= patience * (expected < kLittleHope ? 1 : 2);
  };
  // Cheap trials of built programs say little about the programs not yet built.
  return mark_ && waited(idle_trials_, trial_patience_, hope) &&
         waited(idle_builds_, build_patience_, build_hope);
}

}  // namespace ndtune

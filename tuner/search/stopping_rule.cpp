#include "tuner/search/stopping_rule.h"

#include "tuner/search/knob.h"

namespace ndtune {

void StoppingRule::record(std::optional<double> time, bool built) {
  constexpr double kRealImprovement = 0.99;
  if (time && (!mark_ || *time < *mark_ * kRealImprovement)) {
    mark_ = time;
    idle_trials_ = idle_builds_ = 0;
    return;
  }
  ++idle_trials_;
  if (built) ++idle_builds_;
}

bool StoppingRule::settled(double hope, double build_hope) const {
  // Models of rugged spaces are overconfident, so little hope shortens the wait but does not end
  // it.
  const auto waited = [](std::size_t idle, std::size_t axes, double expected) {
    const double patience = KNOB("PAT", 4) * static_cast<double>(axes + 1) *
                            (expected < KNOB("HOPE", 0.002) ? 1 : KNOB("PAT2", 2));
    return expected <= 0 || static_cast<double>(idle) >= patience;
  };
  // Cheap trials of built programs say little about the programs not yet built.
  return mark_ && waited(idle_trials_, axes_, hope) &&
         waited(idle_builds_, rebuilding_axes_, build_hope);
}

}  // namespace ndtune

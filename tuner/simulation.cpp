#include "tuner/simulation.h"

#include <fmt/format.h>

#include "tuner/search/small_sizes.h"
#include "tuner/spec/settings.h"

namespace ndtune {
namespace {

constexpr std::int64_t kMostBytes = std::int64_t{256} << 20;
constexpr std::int64_t kMostBytesForRaces = std::int64_t{1} << 20;

}  // namespace

Simulation simulate_launch(const Manifest& manifest, const DeviceLimits& limits, const Size& tuned,
                           const Config& config, bool thorough, const SimulateAt& simulate_at) {
  Simulation simulation;
  // The gravest fault at a size, and whether its absence is certain.
  const auto fault_at = [&](const Size& size, bool races) {
    const auto plan = plan_launch(manifest, limits, size, config);
    SimulatedLaunch launch;
    if (plan && plan->buffer_bytes <= kMostBytes)
      launch = simulate_at(size, races && plan->buffer_bytes <= kMostBytesForRaces);
    std::optional<Finding> fault;
    for (Finding& finding : launch.findings) {
      if (size != tuned)
        finding.detail = fmt::format("at {}, it {}", format_size(size, manifest), finding.detail);
      if (size == tuned) finding.detail = "it " + finding.detail;
      auto& slot = finding.is_fault() ? fault : simulation.doubt;
      if (!slot && (races || finding.is_fault())) slot = finding;
    }
    return std::pair(fault, launch.complete);
  };

  const Size small = small_size(manifest, limits, tuned, {config});
  const auto [fault, complete] = fault_at(small, true);
  simulation.ran = complete || fault;
  if (fault && (small == tuned || !fault->is_in_a_buffer())) {
    simulation.fault = fault;
  } else if (fault) {
    const auto [again, settled] = fault_at(tuned, false);
    simulation.fault = again;
    simulation.unsettled = !again && !settled;
    simulation.fault_elsewhere = fault;
    simulation.other_size = small;
  } else if (const auto ragged = ragged_size(manifest, limits, small, config);
             ragged && complete && thorough) {
    simulation.fault_elsewhere = fault_at(*ragged, false).first;
    simulation.other_size = *ragged;
  }
  return simulation;
}

}  // namespace ndtune

#include "tuner/executor/simulation.h"

#include <algorithm>
#include <future>

#include "tuner/model/settings.h"
#include "tuner/search/small_sizes.h"

namespace ndtune {
namespace {

/// The simulator holds buffers in the host's memory, and several simulators run at once.
constexpr std::int64_t kMostBytes = std::int64_t{256} << 20;
/// Its race detector keeps a record for every byte, which takes many times their size.
constexpr std::int64_t kMostBytesForRaces = std::int64_t{1} << 20;

/// The gravest of the launch's faults, or of its doubts.
std::optional<Finding> gravest(const SimulatedLaunch& launch, bool fault) {
  const auto found = std::ranges::find(launch.findings, fault, &Finding::is_fault);
  return found == launch.findings.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

Simulation simulate_launch(const Manifest& manifest, const DeviceLimits& limits, const Size& tuned,
                           const Config& config, bool thorough, const SimulateAt& simulate_at) {
  const auto launch_at = [&](const Size& size, Scrutiny scrutiny) {
    const auto plan = plan_launch(manifest, limits, size, config);
    if (!plan || plan->buffer_bytes > kMostBytes) return SimulatedLaunch{};
    if (plan->buffer_bytes > kMostBytesForRaces) scrutiny = std::min(scrutiny, Scrutiny::unwritten);
    SimulatedLaunch launch = simulate_at(size, scrutiny);
    const std::string where = size == tuned ? "" : "at " + format_size(size, manifest) + ", ";
    for (Finding& finding : launch.findings) finding.detail.insert(0, where + "it ");
    return launch;
  };
  const auto start = [&](const std::optional<Size>& size, Scrutiny scrutiny) {
    return std::async(std::launch::async, [=] {
      return size && thorough ? launch_at(*size, scrutiny) : SimulatedLaunch{.complete = true};
    });
  };

  const bool grouped = manifest.groups.any();
  const Size small = small_size(manifest, limits, tuned, {config});
  const std::optional<Size> ragged = ragged_size(manifest, limits, small, config);
  auto looking_closer = start(
      grouped || manifest.groups.scatters ? std::optional(small) : std::nullopt, Scrutiny::races);
  auto trying_ragged = start(ragged, grouped ? Scrutiny::unwritten : Scrutiny::bounds);
  const SimulatedLaunch bounds = launch_at(small, Scrutiny::bounds);
  const SimulatedLaunch closer = looking_closer.get();

  std::optional<Finding> fault = gravest(bounds, true);
  if (!fault) fault = gravest(closer, true);
  Simulation simulation{.ran = fault || (bounds.complete && closer.complete),
                        .fault_elsewhere = gravest(trying_ragged.get(), true),
                        .other_size = ragged.value_or(small),
                        .doubt = gravest(closer, false)};
  if (fault && (small == tuned || !fault->is_in_a_buffer())) {
    simulation.fault = fault;
  } else if (fault) {
    const SimulatedLaunch whole = launch_at(tuned, Scrutiny::bounds);
    simulation.fault = gravest(whole, true);
    simulation.unsettled = !simulation.fault && !whole.complete;
    simulation.fault_elsewhere = fault;
    simulation.other_size = small;
  }
  return simulation;
}

}  // namespace ndtune

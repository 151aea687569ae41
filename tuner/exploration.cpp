#include "tuner/exploration.h"

#include <cmath>
#include <list>

#include "tuner/search/kernel_space.h"

namespace ndtune {

void explore(Rig& rig, Strategy& strategy, const Manifest& manifest,
             const ExplorationLimits& limits, Trials& trials, Journal& journal) {
  using Clock = std::chrono::steady_clock;
  double best_us = HUGE_VAL;
  const auto learn = [&](const Trial& trial) {
    if (trial.ok()) best_us = std::min(best_us, trial.time_us);
    if (const auto point = to_point(trial.config, manifest)) {
      strategy.observe(*point, trial.ok() ? std::optional(trial.time_us) : std::nullopt);
    }
  };
  const auto propose = [&](Lane lane) -> std::optional<Config> {
    const auto point = strategy.propose(lane);
    return point ? std::optional(to_config(*point, manifest)) : std::nullopt;
  };
  for (const auto& [config, trial] : trials) learn(trial);

  std::list<Config> building;
  while (Clock::now() < limits.deadline &&
         !(strategy.settled() && Clock::now() >= limits.not_before)) {
    while (rig.has_idle_builder()) {
      auto config = propose(Lane::new_program);
      if (!config) break;
      rig.start_build(building.emplace_back(std::move(*config)));
    }
    std::vector<Config> batch;
    building.remove_if([&](const Config& config) {
      if (rig.is_building(config)) return false;
      batch.push_back(config);
      return true;
    });
    while (batch.size() < limits.batch) {
      auto config =
          propose(rig.overlaps_builds() && !building.empty() ? Lane::built_program : Lane::any);
      if (!config) break;
      batch.push_back(std::move(*config));
    }
    if (batch.empty() && building.empty()) break;
    if (batch.empty()) rig.await_build();
    for (Trial& trial : rig.screen(batch, best_us, journal)) {
      learn(trial);
      trials[trial.config] = std::move(trial);
    }
  }
  rig.abandon_builds();
}

}  // namespace ndtune

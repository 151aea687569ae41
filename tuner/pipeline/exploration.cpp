#include "tuner/pipeline/exploration.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <list>

#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

using Clock = RunningClock;

class Exploration {
 public:
  Exploration(Executor& executor, Search& search, const ExplorationLimits& limits, Trials& trials,
              Journal& journal)
      : executor_(executor), search_(search), limits_(limits), trials_(trials), journal_(journal) {
    for (const auto& [config, trial] : trials) learn(trial);
    std::erase_if(building_, [&](const Config& config) { return trials.contains(config); });
  }

  void run() {
    while (Clock::now() < limits_.deadline &&
           (Clock::now() < limits_.not_before || !strategy_.settled())) {
      const std::vector<Config> batch = next_batch();
      if (!batch.empty() || out_ > 0) {
        screen(batch);
      } else if (!building_.empty()) {
        executor_.await_build();
      } else {
        break;
      }
    }
    while (out_ > 0) screen({});
    executor_.abandon_builds();
    if (executor_.overlaps_builds()) look_again();
  }

 private:
  void learn(const Trial& trial) {
    if (trial.ok()) best_us_ = std::min(best_us_, trial.time_us);
    for (const auto& [point, time] : observations({trial}, search_.coordinates))
      strategy_.observe(point, time);
  }

  bool propose(Lane lane) {
    const auto point = strategy_.propose(lane);
    if (point) ready_.push_back(search_.coordinates.config(*point));
    return point.has_value();
  }

  std::vector<Config> next_batch() {
    const Clock::time_point start = Clock::now();
    builds_exhausted_ = builds_exhausted_ || !feed_builders(executor_, search_);
    for (auto config = building_.begin(); config != building_.end();) {
      if (const auto current = config++; !executor_.is_building(*current))
        ready_.splice(ready_.end(), building_, current);
    }
    const Lane lane =
        executor_.overlaps_builds() && !building_.empty() ? Lane::built_program : Lane::any;
    while (out_ + ready_.size() < executor_.width() && propose(lane)) {
    }
    // While builds are awaited anyway, choosing delays nothing.
    if (building_.empty() || !ready_.empty()) journal_.waited_for_choice(Clock::now() - start);
    const std::list<Config> batch = std::exchange(ready_, {});
    return {batch.begin(), batch.end()};
  }

  /// Beside a device that leaves the host free, the next trial is chosen while this one runs.
  void screen(const std::vector<Config>& batch) {
    Clock::time_point idle_since;
    auto screening =
        std::async(executor_.overlaps_builds() ? std::launch::async : std::launch::deferred,
                   [&, best_us = best_us_] {
                     std::vector<Trial> trials = executor_.screen(batch, best_us, journal_);
                     idle_since = Clock::now();
                     return trials;
                   });
    if (executor_.overlaps_builds()) propose(Lane::built_program);
    out_ += batch.size();
    for (Trial& trial : screening.get()) {
      --out_;
      const double best_before = best_us_;
      learn(trial);
      builds_exhausted_ =
          builds_exhausted_ && best_us_ == best_before;  // a sampled space grows around its best
      trials_[trial.config] = std::move(trial);
    }
    journal_.waited_for_choice(Clock::now() - idle_since);
  }

  /// Builders that open the device or load a program can spoil a rough time, so the better trials
  /// are timed once more now that they are quiet.
  void look_again() {
    constexpr std::size_t kMostTrials = 48;
    constexpr double kMostRoundUs = 1e4;
    std::vector<Trial*> close;
    for (auto& [config, trial] : trials_) {
      if (trial.ok() && trial.time_us < 2 * best_us_ + 20) close.push_back(&trial);
    }
    std::ranges::sort(close, {}, &Trial::time_us);
    std::vector<Config> configs;
    for (double round_us = 0; const Trial* trial : close) {
      round_us += trial->time_us;
      if (configs.size() < kMostTrials && round_us < kMostRoundUs) configs.push_back(trial->config);
    }
    const auto timings =
        configs.empty() ? std::nullopt : executor_.time(configs, best_us_ < 20 ? 9 : 3);
    for (std::size_t i = 0; timings && i < configs.size(); ++i) {
      close[i]->time_us = winsorized_mean(timings->samples[i]);
      journal_.record(*close[i]);
    }
  }

  Executor& executor_;
  Search& search_;
  Strategy& strategy_ = *search_.strategy;
  std::list<Config>& building_ = search_.building;
  const ExplorationLimits& limits_;
  Trials& trials_;
  Journal& journal_;
  std::list<Config> ready_;
  std::size_t out_ = 0;  ///< candidates that the executor has taken on and not yet returned
  double best_us_ = HUGE_VAL;
  bool builds_exhausted_ = false;
};

}  // namespace

Prior observations(const std::vector<Trial>& trials, const Coordinates& coordinates) {
  Prior seen;
  for (const Trial& trial : trials) {
    if (auto point = coordinates.point(trial.config))
      seen.emplace_back(std::move(*point),
                        trial.ok() ? std::optional(trial.time_us) : std::nullopt);
  }
  return seen;
}

bool feed_builders(Executor& executor, Search& search) {
  while (executor.has_idle_builder()) {
    const auto point = search.strategy->propose(Lane::new_program);
    if (!point) return false;
    executor.start_build(search.building.emplace_back(search.coordinates.config(*point)));
  }
  return true;
}

void explore(Executor& executor, Search& search, const ExplorationLimits& limits, Trials& trials,
             Journal& journal) {
  Exploration(executor, search, limits, trials, journal).run();
}

}  // namespace ndtune

#include "tuner/pipeline/finals.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "tuner/pipeline/margins.h"
#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

/// Parts of the budget: see RaceRules.
constexpr double kRaceAllowanceParts = 6;
constexpr double kRaceLimitParts = 3;
/// A quick race gets one such part of the usual allowance.
constexpr double kQuickRaceParts = 8;

/// Of each source's trials, this many always enter the race, and at most this many do.
constexpr std::size_t kLeastShortlisted = 2;
constexpr std::size_t kMostShortlisted = 6;
/// A rough time can be off by a tick of the timer.
constexpr double kTimerTickUs = 1;
/// How many challengers of each source are simulated while the race goes on.
constexpr std::size_t kSimulatedAhead = 4;

constexpr double kMostForeignLoad = 0.15;
/// Times may spread by this many times what the incumbent's did, beyond the device's margin.
constexpr double kUsualNoiseFactor = 3;

void simulate_likely_winners(Evaluator& evaluator, const std::vector<Contender>& contenders,
                             const std::vector<Config>& incumbents) {
  std::map<SourceId, std::size_t> started;
  for (const Contender& contender : contenders) {
    const Config& config = contender.trial.config;
    if (std::ranges::count(incumbents, config) > 0 ||
        ++started[config.variant.source] <= kSimulatedAhead)
      evaluator.executor().start_simulation(evaluator.request().size, config, {});
  }
}

}  // namespace

RaceRules race_rules(const Evaluator& evaluator) {
  const Margins& margins = margins_for(evaluator.device());
  const Seconds budget = evaluator.request().budget;
  return {.allowance = std::min(margins.allowance, budget / kRaceAllowanceParts),
          .limit = budget / kRaceLimitParts,
          .least_gain = margins.least_gain};
}

RaceRules quick_race_rules(const Evaluator& evaluator) {
  RaceRules quick = race_rules(evaluator);
  quick.allowance /= kQuickRaceParts;
  return quick;
}

std::vector<Config> shortlist(const Evaluator& evaluator, SourceId source) {
  std::vector<const Trial*> fastest = evaluator.fastest(source);
  std::erase_if(fastest, [&](const Trial* t) { return t->config == evaluator.reference(); });
  const double margin = margins_for(evaluator.device()).shortlist;
  std::vector<Config> configs;
  for (std::size_t i = 0; i < std::min(fastest.size(), kMostShortlisted); ++i) {
    if (i < kLeastShortlisted || fastest[i]->time_us < margin * fastest[0]->time_us + kTimerTickUs)
      configs.push_back(fastest[i]->config);
  }
  return configs;
}

Race run_race(Evaluator& evaluator, const std::vector<Config>& incumbents,
              const std::vector<Config>& challengers, const RaceRules& rules) {
  std::vector<Config> entrants = incumbents;
  entrants.insert(entrants.end(), challengers.begin(), challengers.end());
  std::vector<Contender> contenders = evaluator.admit(entrants);
  if (evaluator.executor().overlaps_simulations())
    simulate_likely_winners(evaluator, contenders, incumbents);
  Race race(evaluator.executor(), std::move(contenders), incumbents, rules);
  for (const Contender& contender : race.contenders()) {
    if (!contender.trial.ok()) evaluator.note(contender.trial);
  }
  return race;
}

void require_load_below_limit(double load) {
  if (load > kMostForeignLoad)
    throw Disturbed(fmt::format("other programs are using {:.0f}% of the device", 100 * load));
}

void require_quiet(const Evaluator& evaluator, const Race& race, const Contender& winner) {
  const RunRequest& request = evaluator.request();
  if (!request.needs_quiet) return;
  require_load_below_limit(race.foreign_load());
  const double usual = evaluator.incumbent() != nullptr ? evaluator.incumbent()->noise : 0;
  const double most = margins_for(evaluator.device()).unsteady + kUsualNoiseFactor * usual;
  if (const double noise = spread(winner.samples); !request.accept_slowdown && noise > most) {
    throw Disturbed(
        fmt::format("times vary by {:.0f}%, so other work may be using the device", 100 * noise));
  }
}

}  // namespace ndtune

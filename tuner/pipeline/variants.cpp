#include "tuner/pipeline/variants.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/search/statistics.h"
#include "tuner/search/variant_space.h"

namespace ndtune {
namespace {

constexpr std::size_t kKept = 2;

/// The incumbent's variants, if they were verified with today's rewritten source.
const Rewritten* earlier_variants(const TuningState& state) {
  const Result* incumbent = state.incumbent();
  return incumbent != nullptr && incumbent->rewritten.code_hash == state.request.code_hash
             ? &incumbent->rewritten
             : nullptr;
}

void search(TuningState& state, const std::vector<std::int64_t>& params, Seconds limit) {
  VariantSpace variants(state.manifest, state.device, state.request.size, params);
  if (variants.space.points.empty()) return;
  std::vector<Prior> priors = state.priors(variants.coordinates);
  if (priors.empty()) {
    std::vector<Trial> own;
    own.reserve(state.trials.size());
    for (const auto& [config, trial] : state.trials) own.push_back(trial);
    priors.push_back(variants.guess_from(own));
  }
  // Most axes describe one choice, of a dimension and a factor, so each earns less patience.
  ModelSettings settings = state.margins.search;
  settings.patience /= 2;
  state.pursue({guided_search(std::move(variants.space), priors, state.request.seed, settings),
                variants.coordinates},
               Seconds(0), limit);
}

std::string problem_with(const Trials& trials) {
  std::optional<Outcome> failure;
  for (const auto& [config, trial] : trials) {
    if (config.rewrite && trial.ok()) return "no variant was faster";
    if (config.rewrite) failure = trial.outcome;
  }
  return failure ? fmt::format("its variants failed as {}", outcome_name(*failure))
                 : "it has too few items";
}

/// The first of `incumbents` stays unless another clearly beats it.
Rewritten hold_race(TuningState& state, const std::vector<Config>& incumbents,
                    std::vector<Config> entrants, RaceRules rules) {
  entrants.push_back(state.reference);
  rules.least_gain *= 2;  // a second program must earn its build
  const Race race = state.run_race(entrants, incumbents, rules);
  const std::vector<const Contender*> ranked = race.ranking();
  Rewritten rewritten{.code_hash = state.request.code_hash};
  for (const Contender* contender : ranked) {
    const Config& config = contender->trial.config;
    if (config == state.reference) rewritten.default_time_us = winsorized_mean(contender->samples);
    if (config.rewrite && rewritten.finalists.size() < kKept)
      rewritten.finalists.push_back(finalist_of(*contender));
  }
  if (!ranked.empty()) state.require_quiet(race, *ranked.front());
  rewritten.wins = rewritten.default_time_us > 0 && ranked.front()->trial.config.rewrite;
  return rewritten;
}

std::vector<Config> incumbents_for(const TuningState& state, const Result& result) {
  const Rewritten* earlier = earlier_variants(state);
  std::vector<Config> incumbents{result.finalists.front().config};
  if (earlier != nullptr && earlier->wins)
    incumbents.insert(incumbents.begin(), earlier->finalists.front().config);
  return incumbents;
}

}  // namespace

void tune_variants(TuningState& state, Seconds limit, Result& result) {
  state.journal.enter("variants");
  search(state, result.finalists.front().config.params, limit);
  const std::vector<Config> incumbents = incumbents_for(state, result);
  Rewritten& rewritten = result.rewritten;
  rewritten = hold_race(state, incumbents, state.shortlist(incumbents, true), state.rules());
  // A slower variant is only of use for the sizes that an unguarded kernel cannot pad to.
  if (!rewritten.wins && (state.manifest.stages.front().guarded || rewritten.default_time_us == 0))
    rewritten.finalists.clear();
  if (!rewritten.wins) rewritten.problem = problem_with(state.trials);
}

bool confirm_variants(TuningState& state, Result& result) {
  const Rewritten* earlier = earlier_variants(state);
  if (earlier == nullptr) return false;
  result.rewritten = *earlier;
  if (!earlier->wins) return true;

  const std::vector<Config> incumbents = incumbents_for(state, result);
  const Rewritten again = hold_race(state, incumbents, incumbents, state.quick_rules());
  if (again.finalists.empty() || (!again.wins && !result.pinned)) {
    result.rewritten = {};
    return false;
  }
  result.rewritten.finalists.front().time_us = again.finalists.front().time_us;
  result.rewritten.default_time_us = again.default_time_us;
  return true;
}

void verify_variants(Verifier& verifier, Result& result) {
  Rewritten& rewritten = result.rewritten;
  for (Finalist& finalist : rewritten.finalists) finalist.portable = finalist.strict = false;
  for (Finalist& finalist : rewritten.finalists) {
    const Evidence& evidence = verifier.examine(finalist.config);
    if (evidence.suspect) result.unportable.push_back(finalist.config);
    // Only the first has been shown to beat the kernel's own source.
    if (!evidence.right && &finalist == &rewritten.finalists.front()) {
      rewritten = {.code_hash = rewritten.code_hash, .problem = "its best variant failed as wrong"};
      return;
    }
    finalist.portable = evidence.portable;
    finalist.strict = evidence.strict;
    if (!evidence.suspect) return;
  }
}

}  // namespace ndtune

#include "tuner/variants.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/search/statistics.h"
#include "tuner/search/variant_space.h"

namespace ndtune {
namespace {

constexpr std::size_t kKept = 2;

/// The incumbent's variants, if they were verified with today's rewritten source.
const Rewritten* earlier_variants(const Contest& contest) {
  const Result* incumbent = contest.incumbent();
  return incumbent != nullptr && incumbent->rewritten.code_hash == contest.request.code_hash
             ? &incumbent->rewritten
             : nullptr;
}

void search(Contest& contest, const std::vector<std::int64_t>& params, Seconds limit) {
  VariantSpace variants(contest.manifest, contest.device, contest.request.size, params);
  if (variants.space.points.empty()) return;
  std::vector<Prior> priors = contest.priors(variants.coordinates);
  if (priors.empty()) {
    std::vector<Trial> own;
    own.reserve(contest.trials.size());
    for (const auto& [config, trial] : contest.trials) own.push_back(trial);
    priors.push_back(variants.guess_from(own));
  }
  // Most axes describe one choice, of a dimension and a factor, so each earns less patience.
  ModelSettings settings = contest.margins.search;
  settings.patience /= 2;
  contest.pursue({guided_search(std::move(variants.space), priors, contest.request.seed, settings),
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

/// The first of `holders` stays unless another clearly beats it.
Rewritten hold_final(Contest& contest, const std::vector<Config>& holders,
                     std::vector<Config> entrants, FinalRules rules) {
  entrants.push_back(contest.reference);
  rules.bar *= 2;  // a second program must earn its build
  const Final final = contest.play_final(entrants, holders, rules);
  const std::vector<const Contender*> ranked = final.ranking();
  Rewritten rewritten{.code_hash = contest.request.code_hash};
  for (const Contender* contender : ranked) {
    const Config& config = contender->trial.config;
    if (config == contest.reference) rewritten.default_time_us = typical(contender->samples);
    if (config.rewrite && rewritten.finalists.size() < kKept)
      rewritten.finalists.push_back(finalist_of(*contender));
  }
  if (!ranked.empty()) contest.require_quiet(final, *ranked.front());
  rewritten.wins = rewritten.default_time_us > 0 && ranked.front()->trial.config.rewrite;
  return rewritten;
}

std::vector<Config> holders_for(const Contest& contest, const Result& result) {
  const Rewritten* earlier = earlier_variants(contest);
  std::vector<Config> holders{result.finalists.front().config};
  if (earlier != nullptr && earlier->wins)
    holders.insert(holders.begin(), earlier->finalists.front().config);
  return holders;
}

}  // namespace

void tune_variants(Contest& contest, Seconds limit, Result& result) {
  contest.journal.enter("variants");
  search(contest, result.finalists.front().config.params, limit);
  const std::vector<Config> holders = holders_for(contest, result);
  Rewritten& rewritten = result.rewritten;
  rewritten = hold_final(contest, holders, contest.shortlist(holders, true), contest.rules());
  // A slower variant is only of use for the sizes that an unguarded kernel cannot pad to.
  if (!rewritten.wins &&
      (contest.manifest.stages.front().guarded || rewritten.default_time_us == 0))
    rewritten.finalists.clear();
  if (!rewritten.wins) rewritten.problem = problem_with(contest.trials);
}

bool confirm_variants(Contest& contest, Result& result) {
  const Rewritten* earlier = earlier_variants(contest);
  if (earlier == nullptr) return false;
  result.rewritten = *earlier;
  if (!earlier->wins) return true;

  const std::vector<Config> holders = holders_for(contest, result);
  const Rewritten again = hold_final(contest, holders, holders, contest.quick_rules());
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

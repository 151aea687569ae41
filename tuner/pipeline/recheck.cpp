#include "tuner/pipeline/recheck.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "tuner/pipeline/finals.h"
#include "tuner/pipeline/findings.h"
#include "tuner/pipeline/margins.h"
#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

void keep_evidence(const Result& incumbent, Result& result) {
  result.warning = incumbent.warning;
  result.pinned = incumbent.pinned;
  result.unportable = incumbent.unportable;
  result.default_fails = incumbent.default_fails;
  result.default_fails_at = incumbent.default_fails_at;
  result.one_group = incumbent.one_group;
  if (incumbent.variants.source != kOwnSource)
    result.variants = {incumbent.variants.source, incumbent.variants.problem};
  for (Finalist& finalist : result.finalists) {
    const auto old = std::ranges::find(incumbent.finalists, finalist.config, &Finalist::config);
    finalist.portable = old != incumbent.finalists.end() && old->portable;
    finalist.strict = old != incumbent.finalists.end() && old->strict;
  }
}

}  // namespace

bool variants_stand(const Result& result, const VariantOffer& offer) {
  if (result.variants.source != offer.source) return false;
  const Finalist* best = result.best_variant();
  return best == nullptr ||
         (best->config.variant.source == offer.source && offer.holds_for(best->config.params));
}

bool may_recheck(const Evaluator& evaluator) {
  const RunRequest& request = evaluator.request();
  const Result* incumbent = evaluator.incumbent();
  const auto stands = [&](const Finalist& winner) {
    return winner.strict || !request.suspects.includes(winner.config);
  };
  return request.recheck && incumbent != nullptr &&
         incumbent->driver == evaluator.device().driver &&
         incumbent->verdict == Result::Verdict::verified && incumbent->checks >= Result::kChecks &&
         stands(incumbent->finalists.front()) && stands(*incumbent->own_winner());
}

bool confirm_incumbent(Evaluator& evaluator, const std::vector<Config>& incumbents,
                       Result& result) {
  const Result& incumbent = *evaluator.incumbent();
  std::vector<Config> rivals;
  std::ranges::transform(incumbent.finalists, std::back_inserter(rivals), &Finalist::config);
  const Race race = run_race(evaluator, incumbents, rivals, quick_race_rules(evaluator));
  const std::vector<const Contender*> ranked = race.ranking();
  const auto own = std::ranges::find_if(
      ranked, [](const Contender* contender) { return contender->trial.config.is_own_source(); });
  if (own == ranked.end()) return false;
  require_quiet(evaluator, race, *ranked.front());

  const RunRequest& request = evaluator.request();
  const Finalist& before = *incumbent.own_winner();
  const double ratio = winsorized_mean((*own)->samples) / before.time_us;
  const double change = margins_for(evaluator.device()).change;
  if (ratio > change && request.needs_quiet && !request.accept_slowdown) {
    throw Disturbed(fmt::format(
        "the incumbent takes {:.1f} times as long as it did, so other work may be using the device",
        ratio));
  }
  if ((*own)->trial.config != before.config || ratio > change || ratio < 1 / change ||
      ranked.front()->trial.config != incumbent.finalists.front().config)
    return false;

  record_ranking(evaluator, ranked, result);
  if (result.finalists.empty()) return true;
  keep_evidence(incumbent, result);
  drop_distant_rivals(evaluator, result);
  return true;
}

}  // namespace ndtune

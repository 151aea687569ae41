#include "tuner/pipeline/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>

#include "tuner/pipeline/doubts.h"
#include "tuner/pipeline/margins.h"
#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

/// How many finalists of the own source stay in a result, beside the one for other sizes.
constexpr std::size_t kOwnFinalistsKept = 3;
/// How many variants are examined for one that may be served at other sizes.
constexpr std::size_t kMostVariantsExamined = 2;

const Evidence& take_evidence(Verifier& verifier, Finalist& finalist, Result& result) {
  const Evidence& evidence = verifier.examine(finalist.config);
  finalist.portable = evidence.portable;
  finalist.strict = evidence.strict;
  if (evidence.suspect) result.unportable.push_back(finalist.config);
  return evidence;
}

std::vector<Finalist*> finalists_of(Result& result, bool own_source) {
  std::vector<Finalist*> found;
  for (Finalist& finalist : result.finalists) {
    if (finalist.config.is_own_source() == own_source) found.push_back(&finalist);
  }
  return found;
}

void examine_own_source(const Evaluator& evaluator, Verifier& verifier, Result& result) {
  std::vector<Finalist*> candidates = finalists_of(result, /*own_source=*/true);
  add_warning(take_evidence(verifier, *candidates.front(), result).warning, result);
  // A driver's own local size is up to 80 times slower at a prime size, so it is the last resort.
  if (const Manifest& manifest = evaluator.manifest();
      manifest.stages.front().guarded && manifest.searches_local()) {
    const double slowest = margins_for(evaluator.device()).shortlist * result.default_time_us;
    std::ranges::stable_partition(
        candidates, [&](const Finalist* f) { return f->config.local && f->time_us <= slowest; });
  }
  for (Finalist* finalist : candidates) {
    if (!verifier.reference_warning().empty()) break;
    if (evaluator.has_passed(finalist->config)) take_evidence(verifier, *finalist, result);
    if (finalist->portable) break;
  }
}

/// False if the best is wrong. They share their code, so then none is trusted.
bool examine_variants(Verifier& verifier, Result& result) {
  std::vector<Finalist*> variants = finalists_of(result, /*own_source=*/false);
  variants.resize(std::min(variants.size(), kMostVariantsExamined));
  for (Finalist* variant : variants) {
    const Evidence& evidence = take_evidence(verifier, *variant, result);
    if (!evidence.right && variant == variants.front()) return false;
    if (!evidence.suspect) break;
  }
  return true;
}

std::string why_no_variant_won(const Trials& trials) {
  std::optional<Outcome> failure;
  for (const auto& [config, trial] : trials) {
    if (config.is_own_source()) continue;
    if (trial.ok()) return "no variant was faster";
    failure = trial.outcome;
  }
  return failure ? fmt::format("its variants failed as {}", outcome_name(*failure))
                 : "it has too few items";
}

}  // namespace

void add_warning(const std::string& text, Result& result) {
  if (!text.empty()) result.warning += (result.warning.empty() ? "" : "; ") + text;
}

void record_ranking(const Evaluator& evaluator, const std::vector<const Contender*>& ranked,
                    Result& result) {
  result.finalists.clear();
  const Config& reference = evaluator.reference();
  const auto baseline =
      std::ranges::find(ranked, reference, [](const Contender* c) { return c->trial.config; });
  if (baseline == ranked.end()) {
    result.verdict = Result::Verdict::broken;
    add_warning(
        fmt::format("the reference ({}) passes only some of the time, which means a race: {}",
                    evaluator.name(reference), evaluator.trials().at(reference).detail),
        result);
    return;
  }
  for (const Contender* contender : ranked) {
    result.finalists.push_back({contender->trial.config, winsorized_mean(contender->samples),
                                contender->trial.own_local_bytes});
  }
  result.default_time_us = winsorized_mean((*baseline)->samples);
  result.noise = spread(ranked.front()->samples);
}

bool put_first(const Config& config, Result& result) {
  std::vector<Finalist>& finalists = result.finalists;
  const auto found = std::ranges::find(finalists, config, &Finalist::config);
  if (found == finalists.end()) return false;
  std::rotate(finalists.begin(), found, found + 1);
  return true;
}

void record_evidence(const Evaluator& evaluator, Verifier& verifier, Result& result) {
  examine_own_source(evaluator, verifier, result);
  VariantSearch& search = result.variants;
  // A slower variant is only of use for the sizes that an unguarded kernel cannot pad to.
  const bool guarded = evaluator.manifest().stages.front().guarded;
  if (!result.variant_wins() && (guarded || search.source == kOwnSource)) result.drop_variants();
  if (!examine_variants(verifier, result)) {
    result.drop_variants();
    search.problem = "its best variant failed as wrong";
  }
  if (result.variant_wins()) {
    // It may be the incumbent, in a run that had no time to search for others.
    search = {.source = result.finalists.front().config.variant.source};
  } else if (search.source != kOwnSource && search.problem.empty()) {
    search.problem = why_no_variant_won(evaluator.trials());
  }
  drop_distant_rivals(evaluator, result);
}

void drop_distant_rivals(const Evaluator& evaluator, Result& result) {
  std::size_t own_place = 0;
  std::size_t variant_place = 0;
  std::erase_if(result.finalists, [&](const Finalist& finalist) {
    if (!evaluator.has_passed(finalist.config)) return true;
    const bool distant =
        finalist.config.is_own_source() ? ++own_place > kOwnFinalistsKept : ++variant_place > 1;
    return distant && !finalist.portable;
  });
}

void record_doubts(const Evaluator& evaluator, bool group_is_evident, Result& result) {
  const Manifest& manifest = evaluator.manifest();
  const bool proven = result.size == manifest.sizes.front() && manifest.has_expected_output();
  if (proven) return;
  const std::string doubt = doubt_reference(evaluator, group_is_evident);
  add_warning(doubt.empty() ? doubt_params(evaluator) : doubt, result);
  if (doubt.empty()) return;
  result.verdict = Result::Verdict::unverified;
  result.drop_variants();
  for (Finalist& finalist : result.finalists) finalist.portable = false;
}

void record_failures(const Evaluator& evaluator, const Verifier& verifier, Result& result) {
  const Config& reference = evaluator.reference();
  result.default_fails_at = verifier.reference_fails_at();
  result.default_fails = !result.default_fails_at.empty();
  add_warning(verifier.reference_warning(), result);
  result.one_group = evaluator.manifest().group_matters() &&
                     std::ranges::none_of(evaluator.trials(), [&](const auto& entry) {
                       return entry.second.ok() && entry.first.local != reference.local;
                     });
  std::vector<Config>& failed = result.unportable;
  std::ranges::copy(seen_wrong(evaluator), std::back_inserter(failed));
  std::set<Config> listed{reference};
  std::erase_if(failed, [&](const Config& config) { return !listed.insert(config).second; });
  failed.resize(std::min(failed.size(), Result::kMostSuspects));
}

}  // namespace ndtune

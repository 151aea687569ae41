#include "tuner/pipeline/run.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "tuner/model/groups.h"
#include "tuner/pipeline/baseline.h"
#include "tuner/pipeline/doubts.h"
#include "tuner/pipeline/evaluator.h"
#include "tuner/pipeline/finals.h"
#include "tuner/pipeline/findings.h"
#include "tuner/pipeline/recheck.h"
#include "tuner/pipeline/reference.h"
#include "tuner/pipeline/searcher.h"
#include "tuner/pipeline/verifier.h"

namespace ndtune {
namespace {

/// After this many races, a challenger of the own source must have passed every check to enter.
constexpr int kMostOpenRaces = 3;

/// One tuning run. `run` lists its phases, and docs/search.md describes them.
class Run {
 public:
  Run(Executor& executor, const Manifest& manifest, const Device& device, const RunRequest& request,
      Journal& journal)
      : request_(request),
        journal_(journal),
        evaluator_(executor, manifest, device, request, journal),
        result_{.size = request.size,
                .driver = device.driver,
                .variants = {.problem = request.variants.refusal}} {}

  RunOutcome run() {
    // Sample other processes' load while we are idle; our own launches would hide it.
    if (request_.needs_quiet) require_load_below_limit(evaluator_.executor().idle_load());
    if (establish_reference() && !recheck() && is_repeatable(evaluator_, result_)) {
      search();
      // A winner that fails verification is struck out, and the rest race again.
      while (race() && !verify()) replace_struck_variants();
      record_failures(evaluator_, verifier_, result_);
    }
    result_.at = now();
    return {std::move(result_), searched_};
  }

 private:
  /// False if the kernel is broken.
  bool establish_reference() {
    journal_.enter("reference");
    const ReferenceChoice choice = choose_reference(evaluator_, [this] { start_device(); });
    group_is_evident_ = choice.group_is_evident;
    return accept_reference(evaluator_, choice, searcher_, result_);
  }

  /// True if the incumbent is confirmed, which ends the run.
  bool recheck() {
    if (!variants_stand_ || !may_recheck(evaluator_)) return false;
    journal_.enter("recheck");
    return confirm_incumbent(evaluator_, incumbents(), result_);
  }

  /// A pin stands in for the search for as long as what it holds is right.
  void search() {
    result_.pinned = has_pin() && is_right(incumbents().front());
    if (result_.pinned && variants_stand_ &&
        (!incumbent_->variant_wins() || is_right(incumbent_->finalists.front().config))) {
      variants_pinned_ = true;
      if (incumbent_->variants.source != kOwnSource)
        result_.variants = {incumbent_->variants.source, incumbent_->variants.problem};
      return;
    }
    journal_.enter("search");
    if (!result_.pinned) {
      searched_ = true;
      verifier_.prepare();
      searcher_.search_own_source();
    }
    search_variants();
  }

  /// Ranks the finalists. False if that leaves nothing to verify.
  bool race(bool may_repeat = true) {
    journal_.enter("final");
    const Race timed = run_race(evaluator_, incumbents(), challengers(), race_rules(evaluator_));
    const std::vector<const Contender*> ranked = timed.ranking();
    if (!ranked.empty()) require_quiet(evaluator_, timed, *ranked.front());
    // A burst of other work may be over by now.
    if (may_repeat && !ranked.empty() && doubt_times(ranked, evaluator_.reference()))
      return race(/*may_repeat=*/false);
    ++races_;
    record_ranking(evaluator_, ranked, result_);
    if (result_.finalists.empty() || !can_rank(evaluator_, ranked, result_)) return false;
    if (result_.pinned) apply_pin();
    return true;
  }

  /// False if the winner of the own source is wrong.
  bool verify() {
    journal_.enter("verification");
    const auto best = std::ranges::find_if(result_.finalists, [&](const Finalist& finalist) {
      return finalist.config.is_own_source() && evaluator_.has_passed(finalist.config) &&
             verifier_.examine(finalist.config).right;
    });
    if (best == result_.finalists.end()) return false;
    if (&*best != result_.own_winner()) {
      proven_.push_back(best->config);
      return false;
    }
    record_evidence(evaluator_, verifier_, result_);
    record_doubts(evaluator_, group_is_evident_, result_);
    return true;
  }

  /// Where the host has cores to spare, the search is planned while the device starts, and its
  /// first programs are built while the reference is checked.
  void start_device() {
    Executor& executor = evaluator_.executor();
    if (!executor.overlaps_builds() || request_.recheck || has_pin()) {
      executor.prepare(request_.size, evaluator_.reference());
      return;
    }
    if (executor.overlaps_simulations()) verifier_.prepare();
    searcher_.plan_while_device_starts();
  }

  /// Variants take the params that are pinned, or else those that lead in the own source.
  void search_variants() {
    const VariantOffer& offer = request_.variants;
    const std::vector<const Trial*> fastest = evaluator_.fastest(kOwnSource);
    if (offer.source == kOwnSource || fastest.empty()) return;
    if (!result_.pinned && !searcher_.has_time_for_variants()) {
      add_warning("the budget left no time for variants", result_);
      variant_params_.reset();
      return;
    }
    const auto& params = variant_params_.emplace(result_.pinned ? incumbents().front().params
                                                                : fastest.front()->config.params);
    result_.variants = {.source = offer.source};
    if (offer.holds_for(params)) {
      searcher_.search_variants(params);
    } else {
      result_.variants.problem = "with the params that lead, a variant could give another result";
    }
  }

  /// Searches again if verification has struck out the params that the variants have.
  void replace_struck_variants() {
    if (!variant_params_ || races_ >= kMostOpenRaces ||
        std::ranges::any_of(evaluator_.fastest(kOwnSource), [&](const Trial* trial) {
          return trial->config.params == variant_params_;
        }))
      return;
    journal_.enter("search");
    search_variants();
  }

  /// The configurations that keep their lead unless they are clearly beaten: first the own
  /// source's, in order of preference, and last any variant.
  [[nodiscard]] std::vector<Config> incumbents() const {
    std::vector<Config> configs{evaluator_.reference()};
    if (incumbent_ == nullptr) return configs;
    // A pin is the user's word for a group that would not be tried otherwise.
    const Config& own = incumbent_->own_winner()->config;
    if (has_pin() ||
        (is_usual_group(evaluator_.manifest(), request_.size, own) && searcher_.allows(own)))
      configs.insert(configs.begin(), own);
    if (incumbent_->variant_wins() && variants_stand_)
      configs.push_back(incumbent_->finalists.front().config);
    return configs;
  }

  [[nodiscard]] std::vector<Config> challengers() const {
    std::vector<Config> configs =
        races_ < kMostOpenRaces ? shortlist(evaluator_, kOwnSource) : proven_;
    if (variants_pinned_) {
      for (const Finalist& finalist : incumbent_->finalists) {
        if (!finalist.config.is_own_source()) configs.push_back(finalist.config);
      }
    } else if (const SourceId source = result_.variants.source; source != kOwnSource) {
      std::ranges::copy(shortlist(evaluator_, source), std::back_inserter(configs));
    }
    return configs;
  }

  [[nodiscard]] bool has_pin() const { return incumbent_ != nullptr && incumbent_->pinned; }

  /// Whatever the race says, what is pinned stays ahead. The pin lapses if that failed in the race.
  void apply_pin() {
    const Config winner =
        variants_pinned_ ? incumbent_->finalists.front().config : result_.finalists.front().config;
    result_.pinned = put_first(incumbents().front(), result_);
    if (!winner.is_own_source()) put_first(winner, result_);
  }

  bool is_right(const Config& config) {
    return !evaluator_.admit({config}).empty() && verifier_.examine(config).right;
  }

  const RunRequest& request_;
  Journal& journal_;
  Evaluator evaluator_;
  const Result* incumbent_ = evaluator_.incumbent();
  Searcher searcher_{evaluator_};
  bool variants_stand_ = incumbent_ != nullptr && variants_stand(*incumbent_, request_.variants);
  Verifier verifier_{evaluator_};
  Result result_;

  bool group_is_evident_ = false;  ///< see ReferenceChoice
  bool searched_ = false;
  std::optional<std::vector<std::int64_t>> variant_params_;  ///< of the last search among variants
  bool variants_pinned_ = false;  ///< the pin holds the incumbent's variants too
  int races_ = 0;
  std::vector<Config> proven_;  ///< challengers that have passed every check
};

}  // namespace

RunOutcome tune(Executor& executor, const Manifest& manifest, const Device& device,
                const RunRequest& request, Journal& journal) {
  return Run(executor, manifest, device, request, journal).run();
}

}  // namespace ndtune

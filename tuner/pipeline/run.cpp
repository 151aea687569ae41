#include "tuner/pipeline/run.h"

#include <algorithm>
#include <future>
#include <set>

#include "tuner/base/error.h"
#include "tuner/model/groups.h"
#include "tuner/pipeline/doubts.h"
#include "tuner/pipeline/launch_limit.h"
#include "tuner/pipeline/reference.h"
#include "tuner/pipeline/variants.h"
#include "tuner/pipeline/verifier.h"
#include "tuner/search/kernel_space.h"
#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

using Clock = RunningClock;

constexpr std::size_t kRivalsKept = 3;
/// After this many finals, only what has passed every check may enter another.
constexpr int kMostOpenRaces = 3;

class Run : private TuningState {
 public:
  using TuningState::TuningState;

  Result go() {
    // While we measure, other programs get only part of what they want, so they also get a look
    // alone.
    if (request.needs_quiet) require_load_below_limit(executor.idle_load());
    journal.enter("reference");
    if (find_reference() && !confirm_incumbent() && is_repeatable()) {
      if (!pin_holds()) search_own_source();
      choose_winner();
      if (is_verified()) find_portable();
      if (is_verified()) weigh_doubts();
      if (is_verified()) try_variants();
      record_failures();
    }
    result_.at = now();
    return std::move(result_);
  }

 private:
  void warn(const std::string& text) {
    if (!text.empty()) result_.warning += (result_.warning.empty() ? "" : "; ") + text;
  }

  [[nodiscard]] bool is_verified() const { return result_.verdict == Result::Verdict::verified; }
  [[nodiscard]] bool has_pin() const { return incumbent_ != nullptr && incumbent_->pinned; }
  [[nodiscard]] bool tries_all() const { return request.exhaustive || !request.candidates.empty(); }

  [[nodiscard]] Search plan_search() const {
    Space space =
        request.candidates.empty()
            ? shard_of(kernel_space(searched_, device.limits, request.size, request.exhaustive),
                       request.shard)
            : listed_space(searched_, device.limits, request.size, request.candidates);
    const Coordinates coordinates = kernel_coordinates(manifest);
    return {tries_all() ? exhaustive_search(std::move(space))
                        : guided_search(std::move(space), priors(coordinates), request.seed,
                                        margins.search),
            coordinates};
  }

  /// Where the host has cores to spare, the search is planned while the device starts, and its
  /// first programs are built while the reference is checked.
  void get_ahead() {
    if (!executor.overlaps_builds() || request.recheck || has_pin()) {
      executor.prepare(request.size, reference);
      return;
    }
    if (executor.overlaps_simulations()) verifier_.prepare();
    auto planning = std::async(std::launch::async, &Run::plan_search, this);
    executor.prepare(request.size, reference);
    search_ = planning.get();
    if (trials.empty()) feed_builders(executor, *search_);
  }

  /// Takes from the space what the manifest itself allows.
  void narrow_space(const std::string& constraint) {
    executor.abandon_builds();
    search_.reset();
    searched_.constraints.push_back(Expression::parse(constraint, manifest.variables()));
  }

  /// Whether agreement with the reference would be too little evidence for another group.
  bool must_keep_group(const ReferenceChoice& choice) {
    if (!manifest.group_matters() || constrains_group(manifest)) return false;
    const Simulation simulation = simulate(reference);
    if (simulation.doubt) warn("it keeps its group, because " + simulation.doubt->detail);
    return manifest.guessed.scalar || choice.others_fault || simulation.doubt ||
           (!simulation.ran && manifest.groups.fixed_arrays);
  }

  void give_up(const Trial& failure) {
    executor.abandon_builds();
    const std::string problem = "the reference " + explain(failure);
    // These say nothing against launching it outside the tuner.
    if (failure.outcome == Outcome::timeout)
      fail(Fault::unusable, "{}; tune a smaller size or raise the trial timeout", problem);
    if (failure.outcome == Outcome::build_failed && failure.cause == Cause::uncheckable)
      fail(Fault::unusable, "{}; raise the trial timeout", problem);
    if (failure.outcome == Outcome::refused && failure.cause != Cause::limit) {
      fail(Fault::unusable, "the reference ({}) cannot be used: {}", name(failure.config),
           failure.detail);
    }
    result_.verdict = Result::Verdict::broken;
    warn(problem);
  }

  bool find_reference() {
    const ReferenceChoice choice = choose_reference(*this, [this] { get_ahead(); });
    if (choice.failure) {
      give_up(*choice.failure);
      return false;
    }
    const double reference_us = trials.at(reference).time_us;
    require_time_to_tune(*this, reference_us);
    for (const DataSet& data : listed_data_sets()) {
      if (Trial trial = establish(request.size, reference, data); !trial.ok()) {
        trial.detail.insert(0, describe_data_set(data));
        give_up(note(trial));
        return false;
      }
    }

    warn(choice.note);
    group_is_evident_ = choice.group_is_evident;
    result_.unportable = choice.rejected;
    if (!choice.note.empty() || (manifest.group_matters() && !manifest.reference.local))
      result_.reference = reference;
    if (const auto& group = reference.local; group && must_keep_group(choice)) {
      narrow_space(
          fmt::format("lx == {} && ly == {} && lz == {}", (*group)[0], (*group)[1], (*group)[2]));
    } else if (const std::int64_t least = smallest_safe_group(*this, reference_us);
               least > 1 && manifest.searches_local()) {
      narrow_space(fmt::format("lx * ly * lz >= {}", least));
    }
    return true;
  }

  /// Leaves a result that offers only the reference, and does not call it verified.
  void offer_reference_alone(const std::string& why) {
    executor.abandon_builds();
    const Race timing(executor, {{trials.at(reference)}}, {}, quick_rules());
    publish(timing.ranking());
    if (is_verified()) result_.verdict = Result::Verdict::unverified;
    result_.pinned = false;
    warn(why);
  }

  bool is_repeatable() {
    return_to_tuned_size();
    Trial again = executor.repeat();
    if (!again.ok() && again.cause != Cause::free_order && again.cause != Cause::out_of_bounds)
      again.detail.insert(0, "when run again, ");
    const std::optional<Trial> change = again.ok() ? find_race(executor, reference) : again;
    if (!change) return times_reference(again);
    if (change->cause == Cause::free_order) {
      offer_reference_alone("nothing was tuned, because " + change->detail);
    } else if (change->cause == Cause::out_of_bounds || change->outcome != Outcome::wrong) {
      give_up(note(*change));
    } else {
      const std::optional<Finding> seen = simulate(reference).doubt;
      offer_reference_alone(fmt::format(
          "the output depends on scheduling, which means a race, so nothing was tuned: {}{}. "
          "Write to another buffer than the one that neighbours read, or add a barrier",
          change->detail, seen ? "; " + seen->detail : ""));
    }
    return false;
  }

  /// The first launch on fresh buffers is slow, and the search should not take it as the mark.
  bool times_reference(Trial trial) {
    const auto timings = executor.time({reference}, trial.time_us < kSteadyUs ? 3 : 1);
    if (!timings) return true;
    const Contender timed{trial, timings->samples.front()};
    trial.time_us = optimistic(timed.samples);
    note(trial);
    return can_rank({&timed});
  }

  bool can_rank(const std::vector<const Contender*>& ranked) {
    const std::string doubt = doubt_times(ranked, reference);
    result_.timed = doubt.empty();
    if (!result_.timed) offer_reference_alone("nothing was tuned, because " + doubt);
    return result_.timed;
  }

  [[nodiscard]] std::vector<Config> incumbents() const {
    if (incumbent_ == nullptr) return {reference};
    // A pin is the user's word for a group that would not be tried otherwise.
    const Config& config = incumbent_->finalists.front().config;
    if (!has_pin() && (!is_usual_group(manifest, request.size, config) ||
                       !plan_launch(searched_, device.limits, request.size, config)))
      return {reference};
    return {config, reference};
  }

  /// The quick path of a retune: true if the incumbent still wins in about its old time.
  bool confirm_incumbent() {
    if (!request.recheck || incumbent_ == nullptr || incumbent_->driver != device.driver ||
        incumbent_->verdict != Result::Verdict::verified || incumbent_->checks < Result::kChecks ||
        (!incumbent_->finalists.front().strict &&
         request.suspects.includes(incumbent_->finalists.front().config))) {
      return false;
    }
    journal.enter("recheck");
    std::vector<Config> configs = incumbents();
    std::ranges::transform(incumbent_->finalists, std::back_inserter(configs), &Finalist::config);
    const Race race = run_race(configs, incumbents(), quick_rules());
    const std::vector<const Contender*> ranked = race.ranking();
    if (ranked.empty()) return false;
    require_quiet(race, *ranked.front());
    const Finalist& before = incumbent_->finalists.front();
    const double ratio = winsorized_mean(ranked.front()->samples) / before.time_us;
    if (ratio > margins.change && request.needs_quiet && !request.accept_slowdown) {
      throw Disturbed(
          fmt::format("the incumbent takes {:.1f} times as long as it did, so other work may be "
                      "using the device",
                      ratio));
    }
    if (ranked.front()->trial.config != before.config || ratio > margins.change ||
        ratio < 1 / margins.change)
      return false;

    const Result unconfirmed = result_;
    publish(ranked);
    if (result_.finalists.empty()) return true;
    result_.warning = incumbent_->warning;
    result_.pinned = incumbent_->pinned;
    result_.unportable = incumbent_->unportable;
    result_.default_fails = incumbent_->default_fails;
    result_.default_fails_at = incumbent_->default_fails_at;
    result_.one_group = incumbent_->one_group;
    for (Finalist& finalist : result_.finalists) {
      const auto old = std::ranges::find(incumbent_->finalists, finalist.config, &Finalist::config);
      finalist.portable = old != incumbent_->finalists.end() && old->portable;
      finalist.strict = old != incumbent_->finalists.end() && old->strict;
    }
    drop_distant_rivals();
    if (request.code_hash.empty() || confirm_variants(*this, result_)) return true;
    result_ = unconfirmed;
    return false;
  }

  /// A pinned winner stays for as long as it is right.
  bool pin_holds() {
    const Config pinned = incumbents().front();
    result_.pinned = has_pin() && !admit({pinned}).empty() && verifier_.examine(pinned).right;
    return result_.pinned;
  }

  /// The race and the awkward sizes take about as long as the setting up did.
  [[nodiscard]] Seconds time_left(Seconds least) const {
    return std::max<Seconds>(request.budget - (Clock::now() - start_) - set_up_ - rules().allowance,
                             least);
  }

  void search_own_source() {
    journal.enter("search");
    verifier_.prepare();
    Search search = search_ ? std::move(*search_) : plan_search();
    set_up_ = Clock::now() - start_;
    const double share = request.code_hash.empty() || tries_all() ? 1 : 0.4;
    // Where trials are cheap beside the set-up, a few more cost nothing that anyone would notice.
    pursue(std::move(search), set_up_ / 4, share * time_left(request.budget / 3));
  }

  /// A pin holds the variant too.
  void try_variants() {
    if (request.code_hash.empty()) return;
    if (!result_.pinned &&
        !has_time_for_variants(*this, request.budget - (Clock::now() - start_))) {
      warn("the budget left no time for variants");
      return;
    }
    if (!result_.pinned || !confirm_variants(*this, result_))
      tune_variants(*this, time_left(request.budget / 6), result_);
    verify_variants(verifier_, result_);
  }

  /// False if it leaves no verified winner.
  bool hold_race(const std::vector<Config>& entrants, bool may_repeat = true) {
    journal.enter("final");
    const Race race = run_race(entrants, incumbents(), rules());
    const std::vector<const Contender*> ranked = race.ranking();
    if (!ranked.empty()) require_quiet(race, *ranked.front());
    // A burst of other work may be over by now.
    if (may_repeat && !ranked.empty() && !doubt_times(ranked, reference).empty())
      return hold_race(entrants, false);
    publish(ranked);
    if (!is_verified() || !can_rank(ranked)) return false;
    const auto pinned =
        std::ranges::find(result_.finalists, incumbents().front(), &Finalist::config);
    result_.pinned = result_.pinned && pinned != result_.finalists.end();
    if (result_.pinned) std::rotate(result_.finalists.begin(), pinned, pinned + 1);
    return true;
  }

  /// A winner that fails a closer look is struck out, and the race is held again.
  void choose_winner() {
    std::vector<Config> passed = incumbents();
    for (int held = 0; hold_race(held < kMostOpenRaces ? shortlist(incumbents(), false) : passed);
         ++held) {
      journal.enter("verification");
      const auto best = std::ranges::find_if(result_.finalists, [&](const Finalist& finalist) {
        return trials.at(finalist.config).ok() && verifier_.examine(finalist.config).right;
      });
      if (best == result_.finalists.begin()) return;
      if (best != result_.finalists.end()) passed.push_back(best->config);
    }
  }

  void publish(const std::vector<const Contender*>& ranked) {
    result_.finalists.clear();
    const auto baseline =
        std::ranges::find(ranked, reference, [](const Contender* c) { return c->trial.config; });
    if (baseline == ranked.end()) {
      result_.verdict = Result::Verdict::broken;
      warn(fmt::format("the reference ({}) passes only some of the time, which means a race: {}",
                       name(reference), trials.at(reference).detail));
      return;
    }
    for (const Contender* contender : ranked) {
      result_.finalists.push_back(finalist_of(*contender));
    }
    result_.default_time_us = winsorized_mean((*baseline)->samples);
    result_.noise = spread(ranked.front()->samples);
  }

  /// Finds the fastest finalist that may be served at other sizes.
  void find_portable() {
    // A driver's own local size is up to 80 times slower at a prime size, so it is the last resort.
    std::vector<Finalist*> candidates;
    candidates.reserve(result_.finalists.size());
    for (Finalist& finalist : result_.finalists) candidates.push_back(&finalist);
    if (manifest.stages.front().guarded && manifest.searches_local()) {
      std::ranges::stable_partition(candidates, [&](const Finalist* f) {
        return f->config.local && f->time_us <= margins.shortlist * result_.default_time_us;
      });
    }
    Finalist& winner = result_.finalists.front();
    take_evidence(winner);
    warn(verifier_.examine(winner.config).warning);
    for (Finalist* finalist : candidates) {
      if (!verifier_.reference_warning().empty()) break;
      if (trials.at(finalist->config).ok()) take_evidence(*finalist);
      if (finalist->portable) break;
    }
    drop_distant_rivals();
  }

  void take_evidence(Finalist& finalist) {
    const Evidence& evidence = verifier_.examine(finalist.config);
    finalist.portable = evidence.portable;
    finalist.strict = evidence.strict;
    if (evidence.suspect) result_.unportable.push_back(finalist.config);
  }

  void drop_distant_rivals() {
    std::size_t place = 0;
    std::erase_if(result_.finalists, [&](const Finalist& finalist) {
      return !trials.at(finalist.config).ok() || (++place > kRivalsKept && !finalist.portable);
    });
  }

  void weigh_doubts() {
    const bool proven = request.size == manifest.sizes.front() && manifest.has_expected_output();
    if (proven) return;
    const std::string doubt = doubt_reference(*this, group_is_evident_);
    warn(doubt.empty() ? doubt_params(*this) : doubt);
    if (doubt.empty()) return;
    result_.verdict = Result::Verdict::unverified;
    for (Finalist& finalist : result_.finalists) finalist.portable = false;
  }

  /// Keeps what lookups at other sizes must know.
  void record_failures() {
    result_.default_fails_at = verifier_.reference_fails_at();
    result_.default_fails = !result_.default_fails_at.empty();
    warn(verifier_.reference_warning());
    result_.one_group =
        manifest.group_matters() && std::ranges::none_of(trials, [&](const auto& entry) {
          return entry.second.ok() && entry.first.local != reference.local;
        });
    std::vector<Config>& failed = result_.unportable;
    std::ranges::copy(seen_wrong(*this), std::back_inserter(failed));
    std::set<Config> listed{reference};
    std::erase_if(failed, [&](const Config& config) { return !listed.insert(config).second; });
    failed.resize(std::min(failed.size(), Result::kMostSuspects));
  }

  const Clock::time_point start_ = Clock::now();
  Seconds set_up_{0};
  const Result* incumbent_ = incumbent();
  Result result_{.size = request.size, .driver = device.driver};
  Manifest searched_ = manifest;  ///< with the constraints that the run adds
  std::optional<Search> search_;
  Verifier verifier_{*this};
  bool group_is_evident_ = false;
};

}  // namespace

Result tune(Executor& executor, const Manifest& manifest, const Device& device,
            const RunRequest& request, Journal& journal) {
  return Run(executor, manifest, device, request, journal).go();
}

}  // namespace ndtune

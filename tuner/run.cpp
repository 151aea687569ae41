#include "tuner/run.h"

#include <algorithm>
#include <future>
#include <set>

#include "tuner/contest.h"
#include "tuner/portability.h"
#include "tuner/search/kernel_space.h"
#include "tuner/search/statistics.h"
#include "tuner/spec/error.h"
#include "tuner/spec/settings.h"
#include "tuner/variants.h"

namespace ndtune {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kRivalsKept = 3;

class Run : private Contest {
 public:
  using Contest::Contest;

  Result go() {
    // While we measure, other programs get only part of what they want, so they also get a look
    // alone.
    if (request.needs_quiet) require_load_below_limit(rig.idle_load());
    journal.enter("reference");
    if (rig.overlaps_builds() && !request.recheck && !has_pin()) get_ahead();
    if (establish() && !confirm_incumbent() && is_repeatable()) {
      if (!pin_holds()) search_own_source();
      hold_final();
      try_variants();
      check_awkward_sizes();
      doubt_lone_reference();
      if (result_.verdict == Result::Verdict::verified) prove_variants(*this, result_);
    }
    result_.at = now();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string name(const Config& config) const {
    return describe_config(write_config(config, manifest));
  }

  void warn(const std::string& text) {
    result_.warning += (result_.warning.empty() ? "" : "; ") + text;
  }

  [[nodiscard]] bool has_pin() const { return incumbent_ != nullptr && incumbent_->pinned; }
  [[nodiscard]] bool tries_all() const { return request.exhaustive || !request.candidates.empty(); }

  [[nodiscard]] Search plan_search() const {
    Space space =
        request.candidates.empty()
            ? shard_of(kernel_space(manifest, device.limits, request.size, request.exhaustive),
                       request.shard)
            : listed_space(manifest, device.limits, request.size, request.candidates);
    const Coordinates coordinates = kernel_coordinates(manifest);
    return {tries_all() ? exhaustive_search(std::move(space))
                        : guided_search(std::move(space), priors(coordinates), request.seed,
                                        margins.search),
            coordinates};
  }

  /// Where the host has cores to spare, the search is planned while the device starts, and its
  /// first programs are built while the reference is checked.
  void get_ahead() {
    auto planning = std::async(std::launch::async, &Run::plan_search, this);
    rig.prepare(request.size, reference);
    search_ = planning.get();
    if (trials.empty()) feed_builders(rig, *search_);
  }

  bool establish() {
    const Trial trial = note(rig.establish(request.size, reference));
    if (trial.ok()) return true;
    // A warning is public, and a build log quotes the source.
    const std::string problem =
        trial.outcome == Outcome::build_failed
            ? fmt::format("the reference ({}) does not build", name(reference))
            : fmt::format("the reference ({}) failed as {}: {}", name(reference),
                          outcome_name(trial.outcome), trial.detail);
    // These say nothing against launching it outside the tuner.
    if (trial.outcome == Outcome::timeout)
      fail(Fault::unusable, "{}; tune a smaller size or raise the trial timeout", problem);
    if (trial.outcome == Outcome::refused)
      fail(Fault::unusable, "the reference ({}) cannot be used: {}", name(reference), trial.detail);
    result_.verdict = Result::Verdict::broken;
    warn(problem);
    return false;
  }

  bool is_repeatable() {
    const Trial again = rig.check(reference, Order::natural);
    const auto race = again.ok() ? find_race(rig, reference) : "when run again, " + again.detail;
    if (!race) {
      // The first launch on fresh buffers is slow, and the search should not take it as the mark.
      if (const auto timings = rig.time({reference}, again.time_us < kSteadyUs ? 3 : 1)) {
        Trial timed = again;
        timed.time_us = optimistic(timings->samples.front());
        note(timed);
      }
      return true;
    }
    rig.abandon_builds();
    Final timing(rig, {{trials.at(reference)}}, {}, rules());
    publish(timing.ranking());
    if (result_.verdict == Result::Verdict::verified) result_.verdict = Result::Verdict::unverified;
    warn(fmt::format(
        "the output depends on scheduling, which means a race, so nothing was tuned: {}. "
        "Write to another buffer than the one that neighbours read, or add a barrier",
        *race));
    return false;
  }

  [[nodiscard]] std::vector<Config> holders() const {
    if (incumbent_ == nullptr) return {reference};
    return {incumbent_->finalists.front().config, reference};
  }

  /// The quick path of a retune: true if the incumbent still wins in about its old time.
  bool confirm_incumbent() {
    if (!request.recheck || incumbent_ == nullptr || incumbent_->driver != device.driver ||
        incumbent_->verdict != Result::Verdict::verified) {
      return false;
    }
    journal.enter("recheck");
    std::vector<Config> configs = holders();
    std::ranges::transform(incumbent_->finalists, std::back_inserter(configs), &Finalist::config);
    const Final final = play_final(configs, holders(), quick_rules());
    const std::vector<const Contender*> ranked = final.ranking();
    if (ranked.empty()) return false;
    require_quiet(final, *ranked.front());
    const Finalist& before = incumbent_->finalists.front();
    const double ratio = typical(ranked.front()->samples) / before.time_us;
    if (ratio > margins.change && request.needs_quiet && !request.accept_slowdown) {
      throw Disturbed(
          fmt::format("the incumbent takes {:.1f} times as long as it did, so other work may be "
                      "using the device",
                      ratio));
    }
    if (ranked.front()->trial.config != before.config || ratio > margins.change ||
        ratio < 1 / margins.change)
      return false;

    publish(ranked);
    if (result_.finalists.empty()) return true;
    result_.warning = incumbent_->warning;
    result_.pinned = incumbent_->pinned;
    result_.unportable = incumbent_->unportable;
    result_.default_fails = incumbent_->default_fails;
    for (Finalist& finalist : result_.finalists) {
      const auto old = std::ranges::find(incumbent_->finalists, finalist.config, &Finalist::config);
      finalist.portable = old != incumbent_->finalists.end() && old->portable;
    }
    drop_distant_rivals();
    if (request.code_hash.empty() || confirm_variants(*this, result_)) return true;
    result_ = {.size = request.size, .driver = device.driver};
    return false;
  }

  /// A pinned winner stays for as long as it is right.
  bool pin_holds() {
    result_.pinned = has_pin() && !admit({holders().front()}).empty();
    return result_.pinned;
  }

  /// The final and the awkward sizes take about as long as the setting up did.
  [[nodiscard]] Seconds time_left(Seconds least) const {
    return std::max<Seconds>(request.budget - (Clock::now() - start_) - set_up_ - rules().allowance,
                             least);
  }

  void search_own_source() {
    journal.enter("search");
    Search search = search_ ? std::move(*search_) : plan_search();
    set_up_ = Clock::now() - start_;
    const double share = request.code_hash.empty() || tries_all() ? 1 : 0.4;
    // Where trials are cheap beside the set-up, a few more cost nothing that anyone would notice.
    pursue(std::move(search), set_up_ / 4, share * time_left(request.budget / 3));
  }

  /// A pin holds the variant too.
  void try_variants() {
    if (request.code_hash.empty() || result_.verdict != Result::Verdict::verified) return;
    if (!result_.pinned || !confirm_variants(*this, result_))
      tune_variants(*this, time_left(request.budget / 6), result_);
  }

  /// A winner with a race of its own is struck out, and the final is held again.
  void hold_final() {
    journal.enter("final");
    while (true) {
      const Final final = play_final(shortlist(holders(), false), holders(), rules());
      const std::vector<const Contender*> ranked = final.ranking();
      if (!ranked.empty()) require_quiet(final, *ranked.front());
      publish(ranked);
      if (result_.finalists.empty()) return;
      if (result_.pinned) {
        const auto pinned =
            std::ranges::find(result_.finalists, holders().front(), &Finalist::config);
        result_.pinned = pinned != result_.finalists.end();
        if (result_.pinned) std::rotate(result_.finalists.begin(), pinned, pinned + 1);
      }
      if (is_race_free(result_.finalists.front().config)) return;
    }
  }

  bool is_race_free(const Config& config) {
    const auto race = config == reference ? std::nullopt : find_race(rig, config);
    if (race)
      note({.config = config,
            .outcome = Outcome::wrong,
            .detail = "the output depends on scheduling: " + *race});
    return !race;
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
    result_.default_time_us = typical((*baseline)->samples);
    result_.noise = spread(ranked.front()->samples);
  }

  /// Finds the fastest finalist that may be served at other sizes.
  void check_awkward_sizes() {
    journal.enter("awkward sizes");
    // A driver's own local size is up to 80 times slower at a prime size, so it is the last resort.
    std::vector<Finalist*> candidates;
    candidates.reserve(result_.finalists.size());
    for (Finalist& finalist : result_.finalists) candidates.push_back(&finalist);
    if (manifest.stages.front().guarded && manifest.searches_local()) {
      std::ranges::stable_partition(candidates, [&](const Finalist* f) {
        return f->config.local && f->time_us <= margins.shortlist * result_.default_time_us;
      });
    }
    bool at_tuned_size = true;
    for (Finalist* finalist : candidates) {
      if (finalist != &result_.finalists.front()) {
        if (!at_tuned_size && !rig.establish(request.size, reference).ok()) break;
        at_tuned_size = true;
        if (!is_race_free(finalist->config)) continue;
      }
      at_tuned_size = false;
      const Portability portability =
          try_awkward_sizes(rig, manifest, device, request.size, finalist->config);
      finalist->portable = portability.proven;
      if (portability.fails) result_.unportable.push_back(finalist->config);
      result_.default_fails = portability.reference_fails;
      if (portability.reference_fails || (portability.fails && result_.unportable.size() == 1))
        warn(portability.warning);
      if (portability.proven || portability.reference_fails) break;
    }
    drop_distant_rivals();
  }

  void drop_distant_rivals() {
    std::size_t place = 0;
    std::erase_if(result_.finalists, [&](const Finalist& finalist) {
      return !trials.at(finalist.config).ok() || (++place > kRivalsKept && !finalist.portable);
    });
  }

  /// Other local sizes agree with the reference, which says nothing of a fault in its params.
  void doubt_default_params() {
    std::set<std::vector<std::int64_t>> disagreeing;
    for (const auto& [config, trial] : trials) {
      if (config.params == reference.params || config.rewrite) continue;
      if (trial.ok()) return;
      if (trial.outcome == Outcome::wrong) disagreeing.insert(config.params);
    }
    if (disagreeing.size() < 2) return;
    warn(
        fmt::format("all {} other settings of params that ran disagree with the reference ({}), so "
                    "the reference is a suspect",
                    disagreeing.size(), name(reference)));
  }

  /// If nothing agrees with the reference, the likeliest one to be wrong is the reference.
  void doubt_lone_reference() {
    const auto count = [&](Outcome outcome) {
      return std::ranges::count_if(trials, [&](const auto& entry) {
        return !entry.first.rewrite && entry.second.outcome == outcome;
      });
    };
    const bool proven =
        request.size == manifest.sizes.front() &&
        std::ranges::any_of(manifest.args, [](const Arg& arg) { return !arg.expect.empty(); });
    if (result_.verdict != Result::Verdict::verified || proven || count(Outcome::wrong) < 3) return;
    if (count(Outcome::ok) > 1) {
      doubt_default_params();
      return;
    }
    const auto example = std::ranges::find(trials, Outcome::wrong,
                                           [](const auto& entry) { return entry.second.outcome; });
    result_.verdict = Result::Verdict::unverified;
    for (Finalist& finalist : result_.finalists) finalist.portable = false;
    warn(fmt::format(
        "all {} other configurations that ran disagree with the reference ({}), so the reference "
        "is the "
        "suspect; look at it, at \"guarded\", \"check\" and \"tolerance\". For example, with {}: "
        "{}",
        count(Outcome::wrong), name(reference), name(example->first), example->second.detail));
  }

  const Clock::time_point start_ = Clock::now();
  Seconds set_up_{0};
  const Result* incumbent_ = incumbent();
  Result result_{.size = request.size, .driver = device.driver};
  std::optional<Search> search_;
};

}  // namespace

Result tune(Rig& rig, const Manifest& manifest, const Device& device, const RunRequest& request,
            Journal& journal) {
  return Run(rig, manifest, device, request, journal).go();
}

}  // namespace ndtune

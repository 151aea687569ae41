#include "tuner/run.h"

#include <algorithm>
#include <future>
#include <set>

#include "tuner/exploration.h"
#include "tuner/final.h"
#include "tuner/portability.h"
#include "tuner/search/kernel_space.h"
#include "tuner/search/statistics.h"
#include "tuner/spec/error.h"
#include "tuner/spec/settings.h"

namespace ndtune {
namespace {

using Clock = std::chrono::steady_clock;

/// CPU devices share their cores and caches with everything else, so they get wider margins.
/// Each of their trials also costs a compilation, so their search gives up sooner.
struct Margins {
  double bar;        ///< see FinalRules
  double shortlist;  ///< how far behind the best a rough time may be, to enter the final
  double change;     ///< a ratio of times that means that something has changed
  double unsteady;   ///< a spread of samples that means other work
  Seconds allowance;
  ModelSettings search = {};
};
constexpr ModelSettings kImpatient{.patience = 2.5F, .least_gain = 0.04F};
constexpr Margins kGpuMargins{0.005, 1.06, 1.1, 0.1, Seconds(0.15)};
constexpr Margins kCpuMargins{0.02, 1.3, 1.5, 0.5, Seconds(0.6), kImpatient};
constexpr std::size_t kShortlist = 6;
constexpr std::size_t kRivalsKept = 3;
constexpr double kMostForeignLoad = 0.15;

class Run {
 public:
  Run(Rig& rig, const Manifest& manifest, const Device& device, const RunRequest& request,
      Journal& journal)
      : rig_(rig),
        manifest_(manifest),
        device_(device),
        request_(request),
        journal_(journal),
        margins_(device.is_cpu() ? kCpuMargins : kGpuMargins),
        reference_(require_default(manifest, device, request.size)),
        result_{.size = request.size, .driver = device.driver} {
    for (const Trial& trial : request.earlier) trials_[trial.config] = trial;
    if (request.incumbent && !request.incumbent->finalists.empty())
      incumbent_ = &*request.incumbent;
  }

  Result go() {
    // While we measure, other programs get only part of what they want, so they also get a look
    // alone.
    if (request_.needs_quiet) require_load_below_limit(rig_.idle_load());
    // Where the host has cores to spare, the space is listed while the device starts.
    const bool ahead = rig_.overlaps_builds() && !request_.recheck;
    space_ = std::async(ahead ? std::launch::async : std::launch::deferred, [this] {
      return kernel_space(manifest_, device_.limits, request_.size, request_.exhaustive);
    });
    if (establish() && !confirm_incumbent() && is_repeatable()) {
      if (!pin_holds()) search();
      hold_final();
      check_awkward_sizes();
      doubt_lone_reference();
    }
    result_.at = now();
    return std::move(result_);
  }

 private:
  const Trial& note(const Trial& trial) {
    journal_.record(trial);
    return trials_[trial.config] = trial;
  }

  [[nodiscard]] std::string name(const Config& config) const {
    return describe_config(write_config(config, manifest_));
  }

  void warn(const std::string& text) {
    result_.warning += (result_.warning.empty() ? "" : "; ") + text;
  }

  bool establish() {
    journal_.enter("reference");
    const Trial trial = note(rig_.establish(request_.size, reference_));
    if (trial.ok()) return true;
    // A warning is public, and a build log quotes the source.
    const std::string problem =
        trial.outcome == Outcome::build_failed
            ? fmt::format("the reference ({}) does not build", name(reference_))
            : fmt::format("the reference ({}) failed as {}: {}", name(reference_),
                          outcome_name(trial.outcome), trial.detail);
    // These say nothing against launching it outside the tuner.
    if (trial.outcome == Outcome::timeout)
      fail(Fault::unusable, "{}; tune a smaller size or raise the trial timeout", problem);
    if (trial.outcome == Outcome::refused)
      fail(Fault::unusable, "the reference ({}) cannot be used: {}", name(reference_),
           trial.detail);
    result_.verdict = Result::Verdict::broken;
    warn(problem);
    return false;
  }

  bool is_repeatable() {
    const Trial again = rig_.check(reference_, Order::natural);
    const auto race = again.ok() ? find_race(rig_, reference_) : "when run again, " + again.detail;
    if (!race) {
      // The first launch on fresh buffers is slow, and the search should not take it as the mark.
      if (const auto timings = rig_.time({reference_}, again.time_us < 1e4 ? 3 : 1)) {
        Trial timed = again;
        timed.time_us = optimistic(timings->samples.front());
        note(timed);
      }
      return true;
    }
    Final timing(rig_, {{trials_.at(reference_)}}, rules());
    publish(timing.ranking({}));
    if (result_.verdict == Result::Verdict::verified) result_.verdict = Result::Verdict::unverified;
    warn(fmt::format(
        "the output depends on scheduling, which means a race, so nothing was tuned: {}. "
        "Write to another buffer than the one that neighbours read, or add a barrier",
        *race));
    return false;
  }

  [[nodiscard]] FinalRules rules() const {
    return {.allowance = std::min(margins_.allowance, request_.budget / 6),
            .limit = request_.budget / 3,
            .bar = margins_.bar};
  }

  /// Checks the configurations once more, on the worker that will time them.
  std::vector<Contender> admit(const std::vector<Config>& configs) {
    std::vector<Contender> contenders;
    for (const Config& config : configs) {
      const auto known = trials_.find(config);
      if ((known != trials_.end() && !known->second.ok() && config != reference_) ||
          !plan_launch(manifest_, device_.limits, request_.size, config) ||
          std::ranges::any_of(contenders,
                              [&](const Contender& c) { return c.trial.config == config; })) {
        continue;
      }
      Trial trial = rig_.check(config, Order::natural);
      if (trial.ok() && known != trials_.end()) {
        trial.time_us = known->second.time_us;
      } else {
        note(trial);
      }
      if (trial.ok()) contenders.push_back({std::move(trial)});
    }
    return contenders;
  }

  [[nodiscard]] std::vector<Config> holders() const {
    if (incumbent_ == nullptr) return {reference_};
    return {incumbent_->finalists.front().config, reference_};
  }

  static void require_load_below_limit(double load) {
    if (load > kMostForeignLoad)
      throw Disturbed(fmt::format("other programs are using {:.0f}% of the device", 100 * load));
  }

  void require_quiet(const Final& final, const Contender& winner) const {
    if (!request_.needs_quiet) return;
    require_load_below_limit(final.foreign_load());
    const double usual = incumbent_ != nullptr ? incumbent_->noise : 0;
    if (const double noise = spread(winner.samples);
        !request_.accept_slowdown && noise > margins_.unsteady + 3 * usual) {
      throw Disturbed(
          fmt::format("times vary by {:.0f}%, so other work may be using the device", 100 * noise));
    }
  }

  /// The quick path of a retune: true if the incumbent still wins in about its old time.
  bool confirm_incumbent() {
    if (!request_.recheck || incumbent_ == nullptr || incumbent_->driver != device_.driver ||
        incumbent_->verdict != Result::Verdict::verified) {
      return false;
    }
    journal_.enter("recheck");
    std::vector<Config> configs = holders();
    std::ranges::transform(incumbent_->finalists, std::back_inserter(configs), &Finalist::config);
    FinalRules quick = rules();
    quick.allowance /= 8;
    Final final(rig_, admit(configs), quick);
    const std::vector<const Contender*> ranked = final.ranking(holders());
    if (ranked.empty()) return false;
    require_quiet(final, *ranked.front());
    const Finalist& before = incumbent_->finalists.front();
    const double ratio = typical(ranked.front()->samples) / before.time_us;
    if (ratio > margins_.change && request_.needs_quiet && !request_.accept_slowdown) {
      throw Disturbed(
          fmt::format("the incumbent takes {:.1f} times as long as it did, so other work may be "
                      "using the device",
                      ratio));
    }
    if (ranked.front()->trial.config != before.config || ratio > margins_.change ||
        ratio < 1 / margins_.change)
      return false;

    publish(ranked);
    result_.warning = incumbent_->warning;
    result_.pinned = incumbent_->pinned;
    result_.unportable = incumbent_->unportable;
    result_.default_fails = incumbent_->default_fails;
    for (Finalist& finalist : result_.finalists) {
      const auto old = std::ranges::find(incumbent_->finalists, finalist.config, &Finalist::config);
      finalist.portable = old != incumbent_->finalists.end() && old->portable;
    }
    drop_distant_rivals();
    return true;
  }

  /// A pinned winner stays for as long as it is right.
  bool pin_holds() {
    result_.pinned =
        incumbent_ != nullptr && incumbent_->pinned && !admit({holders().front()}).empty();
    return result_.pinned;
  }

  void search() {
    journal_.enter("search");
    Space space = space_.get();
    const auto strategy = request_.exhaustive ? exhaustive_search(std::move(space))
                                              : guided_search(std::move(space), request_.priors,
                                                              request_.seed, margins_.search);
    // The final and the awkward sizes take about as long as the setting up did.
    const Clock::time_point begin = Clock::now();
    const Seconds set_up = begin - start_;
    const Seconds left =
        std::max(request_.budget - 2 * set_up - rules().allowance, request_.budget / 3);
    const auto after = [&](Seconds span) {
      return begin + std::chrono::duration_cast<Clock::duration>(span);
    };
    // Workers wait for each other after a batch, so each gets several trials of unequal cost.
    const std::size_t batch = rig_.width() == 1 ? 1 : rig_.width() * (request_.exhaustive ? 9 : 2);
    // Where trials are cheap beside the set-up, a few more cost nothing that anyone would notice.
    explore(rig_, *strategy, manifest_,
            {.not_before = after(set_up / 4), .deadline = after(left), .batch = batch}, trials_,
            journal_);
  }

  [[nodiscard]] std::vector<Config> shortlist() const {
    std::vector<const Trial*> fastest;
    for (const auto& [config, trial] : trials_) {
      if (trial.ok() && config != reference_) fastest.push_back(&trial);
    }
    std::ranges::sort(fastest, {}, &Trial::time_us);
    std::vector<Config> configs = holders();
    for (std::size_t i = 0; i < std::min(fastest.size(), kShortlist); ++i) {
      if (i < 2 || fastest[i]->time_us < margins_.shortlist * fastest[0]->time_us + 1)
        configs.push_back(fastest[i]->config);
    }
    return configs;
  }

  /// A winner with a race of its own is struck out, and the final is held again.
  void hold_final() {
    journal_.enter("final");
    while (true) {
      Final final(rig_, admit(shortlist()), rules());
      for (const Contender& contender : final.contenders()) {
        if (!contender.trial.ok()) note(contender.trial);
      }
      const std::vector<const Contender*> ranked = final.ranking(holders());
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
    const auto race = config == reference_ ? std::nullopt : find_race(rig_, config);
    if (race)
      note({.config = config,
            .outcome = Outcome::wrong,
            .detail = "the output depends on scheduling: " + *race});
    return !race;
  }

  void publish(const std::vector<const Contender*>& ranked) {
    result_.finalists.clear();
    const auto baseline =
        std::ranges::find(ranked, reference_, [](const Contender* c) { return c->trial.config; });
    if (baseline == ranked.end()) {
      result_.verdict = Result::Verdict::broken;
      warn(fmt::format("the reference ({}) passes only some of the time, which means a race: {}",
                       name(reference_), trials_.at(reference_).detail));
      return;
    }
    for (const Contender* contender : ranked) {
      result_.finalists.push_back(
          {contender->trial.config, typical(contender->samples), contender->trial.own_local_bytes});
    }
    result_.default_time_us = typical((*baseline)->samples);
    result_.noise = spread(ranked.front()->samples);
  }

  /// Finds the fastest finalist that may be served at other sizes.
  void check_awkward_sizes() {
    journal_.enter("awkward sizes");
    // A driver's own local size is up to 80 times slower at a prime size, so it is the last resort.
    std::vector<Finalist*> candidates;
    candidates.reserve(result_.finalists.size());
    for (Finalist& finalist : result_.finalists) candidates.push_back(&finalist);
    if (manifest_.stages.front().guarded && manifest_.searches_local()) {
      std::ranges::stable_partition(candidates, [&](const Finalist* f) {
        return f->config.local && f->time_us <= margins_.shortlist * result_.default_time_us;
      });
    }
    bool at_tuned_size = true;
    for (Finalist* finalist : candidates) {
      if (finalist != &result_.finalists.front()) {
        if (!at_tuned_size && !rig_.establish(request_.size, reference_).ok()) break;
        at_tuned_size = true;
        if (!is_race_free(finalist->config)) continue;
      }
      at_tuned_size = false;
      const Portability portability =
          try_awkward_sizes(rig_, manifest_, device_, request_.size, finalist->config);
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
      return !trials_.at(finalist.config).ok() || (++place > kRivalsKept && !finalist.portable);
    });
  }

  /// Other local sizes agree with the reference, which says nothing of a fault in its params.
  void doubt_default_params() {
    std::set<std::vector<std::int64_t>> disagreeing;
    for (const auto& [config, trial] : trials_) {
      if (config.params == reference_.params) continue;
      if (trial.ok()) return;
      if (trial.outcome == Outcome::wrong) disagreeing.insert(config.params);
    }
    if (disagreeing.size() < 2) return;
    warn(
        fmt::format("all {} other settings of params that ran disagree with the reference ({}), so "
                    "the reference is a suspect",
                    disagreeing.size(), name(reference_)));
  }

  /// If nothing agrees with the reference, the likeliest one to be wrong is the reference.
  void doubt_lone_reference() {
    const auto count = [&](Outcome outcome) {
      return std::ranges::count_if(
          trials_, [&](const auto& entry) { return entry.second.outcome == outcome; });
    };
    const bool proven =
        request_.size == manifest_.sizes.front() &&
        std::ranges::any_of(manifest_.args, [](const Arg& arg) { return !arg.expect.empty(); });
    if (result_.verdict != Result::Verdict::verified || proven || count(Outcome::wrong) < 3) return;
    if (count(Outcome::ok) > 1) {
      doubt_default_params();
      return;
    }
    const auto example = std::ranges::find(trials_, Outcome::wrong,
                                           [](const auto& entry) { return entry.second.outcome; });
    result_.verdict = Result::Verdict::unverified;
    for (Finalist& finalist : result_.finalists) finalist.portable = false;
    warn(fmt::format(
        "all {} other configurations that ran disagree with the reference ({}), so the reference "
        "is the "
        "suspect; look at it, at \"guarded\", \"check\" and \"tolerance\". For example, with {}: "
        "{}",
        count(Outcome::wrong), name(reference_), name(example->first), example->second.detail));
  }

  Rig& rig_;
  const Manifest& manifest_;
  const Device& device_;
  const RunRequest& request_;
  Journal& journal_;
  const Margins& margins_;
  const Clock::time_point start_ = Clock::now();
  const Config reference_;
  const Result* incumbent_ = nullptr;
  Trials trials_;
  Result result_;
  std::future<Space> space_;
};

}  // namespace

Result tune(Rig& rig, const Manifest& manifest, const Device& device, const RunRequest& request,
            Journal& journal) {
  return Run(rig, manifest, device, request, journal).go();
}

}  // namespace ndtune

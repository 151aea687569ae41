#include "tuner/contest.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/search/statistics.h"
#include "tuner/spec/settings.h"

namespace ndtune {
namespace {

constexpr ModelSettings kImpatient{
    .power_of_two_bonus = 0.25F, .patience = 1.75F, .least_gain = 0.04F};
constexpr Margins kGpuMargins{0.005, 1.06, 1.1, 0.1, Seconds(0.15)};
constexpr Margins kCpuMargins{0.02, 1.3, 1.5, 0.5, Seconds(0.6), kImpatient};

constexpr std::size_t kShortlist = 6;
constexpr std::size_t kSimulatedAhead = 4;
constexpr double kMostForeignLoad = 0.15;

}  // namespace

Contest::Contest(Rig& on, const Manifest& of, const Device& model, const RunRequest& asked,
                 Journal& log)
    : rig(on),
      manifest(of),
      device(model),
      request(asked),
      journal(log),
      margins(model.is_cpu() ? kCpuMargins : kGpuMargins),
      reference(require_default(of, model, asked.size)) {
  for (const Trial& trial : request.earlier) trials[trial.config] = trial;
}

const Result* Contest::incumbent() const {
  return request.incumbent && !request.incumbent->finalists.empty() ? &*request.incumbent : nullptr;
}

const Trial& Contest::note(const Trial& trial) {
  journal.record(trial);
  return trials[trial.config] = trial;
}

std::string Contest::name(const Config& config) const {
  return describe_config(write_config(config, manifest));
}

std::string Contest::explain(const Trial& failure) const {
  // A warning is public, and a build log quotes the source.
  if (failure.outcome == Outcome::build_failed && failure.cause != Cause::uncheckable)
    return fmt::format("({}) does not build", name(failure.config));
  return fmt::format("({}) failed as {}: {}", name(failure.config), outcome_name(failure.outcome),
                     failure.detail);
}

Trial Contest::establish(const Size& size, const Config& baseline, const DataSet& data) {
  Trial trial = rig.establish(size, baseline, data);
  at_tuned_size_ = trial.ok() && size == request.size && baseline == reference && data == DataSet{};
  return trial;
}

void Contest::return_to_tuned_size() {
  if (at_tuned_size_) return;
  if (const Trial trial = establish(request.size, reference); !trial.ok())
    throw std::runtime_error("the reference worked at first, but then " + explain(trial));
}

std::vector<DataSet> Contest::listed_data_sets() const {
  std::vector<DataSet> sets;
  if (request.size != manifest.sizes.front()) return sets;
  sets.reserve(manifest.datasets.size());
  for (std::uint32_t i = 0; i < manifest.datasets.size(); ++i)
    sets.push_back({DataSet::Kind::listed, i});
  return sets;
}

bool Contest::can_afford(double share) const {
  return Seconds(1e-6 * trials.at(reference).time_us) < share * request.budget;
}

void Contest::pursue(Search search, Seconds least, Seconds limit) {
  using Clock = RunningClock;
  return_to_tuned_size();
  const auto after = [begin = Clock::now()](Seconds span) {
    return begin + std::chrono::duration_cast<Clock::duration>(span);
  };
  explore(rig, search, {.not_before = after(least), .deadline = after(limit)}, trials, journal);
}

std::vector<Prior> Contest::priors(const Coordinates& coordinates) const {
  std::vector<Prior> found;
  for (const std::vector<Trial>& earlier : request.priors) {
    if (Prior prior = observations(earlier, coordinates); !prior.empty())
      found.push_back(std::move(prior));
  }
  return found;
}

std::vector<Config> Contest::shortlist(std::vector<Config> holders, bool rewritten) const {
  std::vector<const Trial*> fastest;
  for (const auto& [config, trial] : trials) {
    if (trial.ok() && config != reference && config.rewrite.has_value() == rewritten)
      fastest.push_back(&trial);
  }
  std::ranges::sort(fastest, {}, &Trial::time_us);
  for (std::size_t i = 0; i < std::min(fastest.size(), kShortlist); ++i) {
    if (i < 2 || fastest[i]->time_us < margins.shortlist * fastest[0]->time_us + 1)
      holders.push_back(fastest[i]->config);
  }
  return holders;
}

std::vector<Contender> Contest::admit(const std::vector<Config>& configs) {
  return_to_tuned_size();
  std::vector<Contender> contenders;
  for (const Config& config : configs) {
    const auto known = trials.find(config);
    if ((known != trials.end() && !known->second.ok() && config != reference) ||
        !plan_launch(manifest, device.limits, request.size, config) ||
        std::ranges::any_of(contenders,
                            [&](const Contender& c) { return c.trial.config == config; })) {
      continue;
    }
    Trial trial = rig.check(config, Order::natural);
    // One that has passed before is not dropped for what does not repeat.
    if (trial.outcome == Outcome::crashed || trial.outcome == Outcome::timeout)
      trial = rig.check(config, Order::natural);
    if (trial.ok() && known != trials.end()) {
      trial.time_us = known->second.time_us;
    } else {
      note(trial);
    }
    if (trial.ok()) contenders.push_back({std::move(trial)});
  }
  return contenders;
}

Final Contest::play_final(const std::vector<Config>& configs, const std::vector<Config>& holders,
                          const FinalRules& under) {
  std::vector<Contender> contenders = admit(configs);
  // The likeliest winners are simulated while the final goes on.
  for (std::size_t i = 0; rig.overlaps_simulations() &&
                          i < std::min(contenders.size(), holders.size() + kSimulatedAhead);
       ++i)
    rig.start_simulation(request.size, contenders[i].trial.config, {});
  Final final(rig, std::move(contenders), holders, under);
  for (const Contender& contender : final.contenders()) {
    if (!contender.trial.ok()) note(contender.trial);
  }
  return final;
}

FinalRules Contest::quick_rules() const {
  FinalRules quick = rules();
  quick.allowance /= 8;
  return quick;
}

FinalRules Contest::rules() const {
  return {.allowance = std::min(margins.allowance, request.budget / 6),
          .limit = request.budget / 3,
          .bar = margins.bar};
}

void Contest::require_load_below_limit(double load) {
  if (load > kMostForeignLoad)
    throw Disturbed(fmt::format("other programs are using {:.0f}% of the device", 100 * load));
}

void Contest::require_quiet(const Final& final, const Contender& winner) const {
  if (!request.needs_quiet) return;
  require_load_below_limit(final.foreign_load());
  const double usual = incumbent() != nullptr ? incumbent()->noise : 0;
  if (const double noise = spread(winner.samples);
      !request.accept_slowdown && noise > margins.unsteady + 3 * usual) {
    throw Disturbed(
        fmt::format("times vary by {:.0f}%, so other work may be using the device", 100 * noise));
  }
}

Finalist finalist_of(const Contender& contender) {
  return {contender.trial.config, typical(contender.samples), contender.trial.own_local_bytes};
}

}  // namespace ndtune

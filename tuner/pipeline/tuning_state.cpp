#include "tuner/pipeline/tuning_state.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/model/settings.h"
#include "tuner/search/statistics.h"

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

TuningState::TuningState(Executor& on, const Manifest& of, const Device& model,
                         const RunRequest& asked, Journal& log)
    : executor(on),
      manifest(of),
      device(model),
      request(asked),
      journal(log),
      margins(model.is_cpu() ? kCpuMargins : kGpuMargins),
      reference(require_default(of, model, asked.size)) {
  for (const Trial& trial : request.earlier) trials[trial.config] = trial;
}

const Result* TuningState::incumbent() const {
  return request.incumbent && !request.incumbent->finalists.empty() ? &*request.incumbent : nullptr;
}

const Trial& TuningState::note(const Trial& trial) {
  journal.record(trial);
  return trials[trial.config] = trial;
}

std::string TuningState::name(const Config& config) const {
  return describe_config(write_config(config, manifest));
}

std::string TuningState::explain(const Trial& failure) const {
  // A warning is public, and a build log quotes the source.
  if (failure.outcome == Outcome::build_failed && failure.cause != Cause::uncheckable)
    return fmt::format("({}) does not build", name(failure.config));
  return fmt::format("({}) failed as {}: {}", name(failure.config), outcome_name(failure.outcome),
                     failure.detail);
}

Trial TuningState::establish(const Size& size, const Config& baseline, const DataSet& data) {
  Trial trial = executor.establish(size, baseline, data);
  at_tuned_size_ = trial.ok() && size == request.size && baseline == reference && data == DataSet{};
  return trial;
}

void TuningState::return_to_tuned_size() {
  if (at_tuned_size_) return;
  if (const Trial trial = establish(request.size, reference); !trial.ok())
    throw std::runtime_error("the reference worked at first, but then " + explain(trial));
}

std::vector<DataSet> TuningState::listed_data_sets() const {
  std::vector<DataSet> sets;
  if (request.size != manifest.sizes.front()) return sets;
  sets.reserve(manifest.datasets.size());
  for (std::uint32_t i = 0; i < manifest.datasets.size(); ++i)
    sets.push_back({DataSet::Kind::listed, i});
  return sets;
}

bool TuningState::can_afford(double share) const {
  return Seconds(1e-6 * trials.at(reference).time_us) < share * request.budget;
}

void TuningState::pursue(Search search, Seconds least, Seconds limit) {
  using Clock = RunningClock;
  return_to_tuned_size();
  const auto after = [begin = Clock::now()](Seconds span) {
    return begin + std::chrono::duration_cast<Clock::duration>(span);
  };
  explore(executor, search, {.not_before = after(least), .deadline = after(limit)}, trials,
          journal);
}

std::vector<Prior> TuningState::priors(const Coordinates& coordinates) const {
  std::vector<Prior> found;
  for (const std::vector<Trial>& earlier : request.priors) {
    if (Prior prior = observations(earlier, coordinates); !prior.empty())
      found.push_back(std::move(prior));
  }
  return found;
}

std::vector<Config> TuningState::shortlist(std::vector<Config> incumbents, bool rewritten) const {
  std::vector<const Trial*> fastest;
  for (const auto& [config, trial] : trials) {
    if (trial.ok() && config != reference && config.rewrite.has_value() == rewritten)
      fastest.push_back(&trial);
  }
  std::ranges::sort(fastest, {}, &Trial::time_us);
  for (std::size_t i = 0; i < std::min(fastest.size(), kShortlist); ++i) {
    if (i < 2 || fastest[i]->time_us < margins.shortlist * fastest[0]->time_us + 1)
      incumbents.push_back(fastest[i]->config);
  }
  return incumbents;
}

std::vector<Contender> TuningState::admit(const std::vector<Config>& configs) {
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
    Trial trial = executor.check(config, Order::natural);
    // One that has passed before is not dropped for what does not repeat.
    if (trial.outcome == Outcome::crashed || trial.outcome == Outcome::timeout)
      trial = executor.check(config, Order::natural);
    if (trial.ok() && known != trials.end()) {
      trial.time_us = known->second.time_us;
    } else {
      note(trial);
    }
    if (trial.ok()) contenders.push_back({std::move(trial)});
  }
  return contenders;
}

Race TuningState::run_race(const std::vector<Config>& configs,
                           const std::vector<Config>& incumbents, const RaceRules& under) {
  std::vector<Contender> contenders = admit(configs);
  // The likeliest winners are simulated while the race goes on.
  for (std::size_t i = 0; executor.overlaps_simulations() &&
                          i < std::min(contenders.size(), incumbents.size() + kSimulatedAhead);
       ++i)
    executor.start_simulation(request.size, contenders[i].trial.config, {});
  Race race(executor, std::move(contenders), incumbents, under);
  for (const Contender& contender : race.contenders()) {
    if (!contender.trial.ok()) note(contender.trial);
  }
  return race;
}

RaceRules TuningState::quick_rules() const {
  RaceRules quick = rules();
  quick.allowance /= 8;
  return quick;
}

RaceRules TuningState::rules() const {
  return {.allowance = std::min(margins.allowance, request.budget / 6),
          .limit = request.budget / 3,
          .least_gain = margins.least_gain};
}

void TuningState::require_load_below_limit(double load) {
  if (load > kMostForeignLoad)
    throw Disturbed(fmt::format("other programs are using {:.0f}% of the device", 100 * load));
}

void TuningState::require_quiet(const Race& race, const Contender& winner) const {
  if (!request.needs_quiet) return;
  require_load_below_limit(race.foreign_load());
  const double usual = incumbent() != nullptr ? incumbent()->noise : 0;
  if (const double noise = spread(winner.samples);
      !request.accept_slowdown && noise > margins.unsteady + 3 * usual) {
    throw Disturbed(
        fmt::format("times vary by {:.0f}%, so other work may be using the device", 100 * noise));
  }
}

Finalist finalist_of(const Contender& contender) {
  return {contender.trial.config, winsorized_mean(contender.samples),
          contender.trial.own_local_bytes};
}

}  // namespace ndtune

#include "tuner/pipeline/doubts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

using Params = std::vector<std::int64_t>;

constexpr std::size_t kLeastDisagreeing = 3;
/// Times cannot be ranked by if their middle half spreads over this share of their mean, and over
/// more microseconds than waking a thread takes.
constexpr double kMostSpread = 0.75;
constexpr double kLeastSpreadUs = 20;
constexpr std::size_t kLeastSamples = 9;
/// With fewer samples than that, the slower one's best must be this many times the faster's worst.
constexpr double kClearGap = 3;

/// The settings of params of the own source's trials with that outcome.
std::set<Params> params_with(const Evaluator& evaluator, Outcome outcome) {
  std::set<Params> found;
  for (const auto& [config, trial] : evaluator.trials()) {
    if (config.is_own_source() && trial.outcome == outcome) found.insert(config.params);
  }
  return found;
}

bool is_noisy(const Contender* contender) {
  const double noise = spread(contender->samples);
  return noise > kMostSpread && noise * winsorized_mean(contender->samples) > kLeastSpreadUs;
}

/// Whether the winner is ahead by more than noise could explain.
bool outruns_noise(const Contender& winner, const Contender& baseline) {
  if (baseline.samples.size() < kLeastSamples)
    return std::ranges::min(baseline.samples) > kClearGap * std::ranges::max(winner.samples);
  // The race has looked at its samples many times, so the usual margin is doubled.
  const Advantage lead = advantage(winner.samples, baseline.samples);
  return lead.surely_above(std::log1p(kMostSpread / 4) + lead.margin);
}

}  // namespace

std::string doubt_reference(const Evaluator& evaluator, bool group_is_evident) {
  const Config& reference = evaluator.reference();
  const bool excused = group_is_evident && evaluator.manifest().group_matters();
  std::vector<const Trial*> wrong;
  for (const auto& [config, trial] : evaluator.trials()) {
    if (!config.is_own_source() || config == reference) continue;
    if (trial.ok()) return "";
    if (trial.outcome == Outcome::wrong && !(excused && config.local != reference.local))
      wrong.push_back(&trial);
  }
  if (wrong.size() < kLeastDisagreeing) return "";
  return fmt::format(
      "all {} other configurations that ran disagree with the reference ({}), so the reference is "
      R"(the suspect; look at it, at "guarded", "check" and "tolerance". For example, with {}: {})",
      wrong.size(), evaluator.name(reference), evaluator.name(wrong.front()->config),
      wrong.front()->detail);
}

std::string doubt_params(const Evaluator& evaluator) {
  const Params& own = evaluator.reference().params;
  const std::set<Params> right = params_with(evaluator, Outcome::ok);
  std::set<Params> wrong = params_with(evaluator, Outcome::wrong);
  wrong.erase(own);
  std::vector<std::string> doubts;
  if (right.size() == 1 && wrong.size() >= 2) {
    doubts.push_back(fmt::format(
        "all {} other settings of params that ran disagree with the reference ({}), so the "
        "reference is a suspect",
        wrong.size(), evaluator.name(evaluator.reference())));
  }
  for (std::size_t i = 0; i < own.size(); ++i) {
    const auto differs = [&](const Params& params) { return params[i] != own[i]; };
    if (wrong.empty() || !std::ranges::all_of(wrong, differs) ||
        std::ranges::any_of(right, differs))
      continue;
    doubts.push_back(fmt::format(
        R"(every other {} gives another output; if it defines the problem, move it to "sizes")",
        evaluator.manifest().params[i].name));
  }
  return fmt::format("{}", fmt::join(doubts, "; "));
}

std::optional<TimingDoubt> doubt_times(const std::vector<const Contender*>& ranked,
                                       const Config& reference) {
  std::set<double> times;
  for (const Contender* contender : ranked)
    times.insert(contender->samples.begin(), contender->samples.end());
  const Contender& winner = *ranked.front();
  // An incumbent can keep its place although it dropped out after a few rounds.
  const bool many =
      ranked.size() > 1 && std::ranges::any_of(ranked, [](const Contender* contender) {
        return contender->samples.size() >= kLeastSamples;
      });
  if (*times.rbegin() <= 10 * kNoTimeUs || (times.size() == 1 && many))
    return TimingDoubt{
        "the device's timer is dead: it gives every launch the same time. Update its driver",
        /*dead_timer=*/true};

  const auto baseline =
      std::ranges::find(ranked, reference, [](const Contender* c) { return c->trial.config; });
  // The few samples of one that dropped out early can lie close together by chance.
  const bool noisy = 2 * std::ranges::count_if(ranked, is_noisy) >= std::ssize(ranked);
  if (!many || baseline == ranked.end() || !noisy || outruns_noise(winner, **baseline))
    return std::nullopt;
  return TimingDoubt{fmt::format(
      "the timer's noise, {:.0f}%, is too high to rank launches by. Tune again when the device is "
      "quiet, or at a larger size",
      100 * spread(winner.samples))};
}

std::vector<Config> seen_wrong(const Evaluator& evaluator) {
  const std::set<Params> right = params_with(evaluator, Outcome::ok);
  std::set<Config> found;
  for (const auto& [config, trial] : evaluator.trials()) {
    if (trial.outcome != Outcome::wrong && trial.outcome != Outcome::crashed) continue;
    found.insert(!config.is_own_source() || right.contains(config.params) ? config
                                                                          : Config{config.params});
  }
  return {found.begin(), found.end()};
}

}  // namespace ndtune

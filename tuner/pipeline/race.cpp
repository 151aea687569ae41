#include "tuner/pipeline/race.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

constexpr std::size_t kFirstRounds = 3;
constexpr std::size_t kLeastRounds = 9;
constexpr std::size_t kMostRounds = 600;
/// A contender whose best sample is this many times another's time has lost, without any test.
constexpr double kFarBehind = 1.5;
/// The same at the end of a race that had too few rounds for the test to prove anything.
constexpr double kFarBehindInFewRounds = 1.25;
/// A variant must earn the build of a second program.
constexpr double kVariantGainFactor = 2;

double time_of(const Contender* contender) { return winsorized_mean(contender->samples); }

bool is_own(const Contender* contender) { return contender->trial.config.is_own_source(); }

std::vector<const Contender*> only_own(std::vector<const Contender*> contenders) {
  std::erase_if(contenders, [](const Contender* contender) { return !is_own(contender); });
  return contenders;
}

}  // namespace

Race::Race(Executor& executor, std::vector<Contender> contenders, std::vector<Config> incumbents,
           const RaceRules& rules)
    : executor_(executor),
      contenders_(std::move(contenders)),
      incumbents_(std::move(incumbents)),
      rules_(rules) {
  double round_us = 0;
  for (const Contender& contender : contenders_) round_us += contender.trial.time_us;
  bool playing = play(Seconds(1e-6 * round_us * kFirstRounds) < rules.limit ? kFirstRounds : 1);
  while (playing && rounds_ < kMostRounds && !decided()) {
    const Seconds left =
        (rounds_ < kLeastRounds ? std::max(rules.limit, rules.allowance) : rules.allowance) -
        elapsed_;
    const double affordable = left / std::max(per_round_, Seconds(1e-6));
    const std::size_t wanted =
        rounds_ < kLeastRounds ? kLeastRounds - rounds_ : std::min(rounds_, kMostRounds - rounds_);
    playing = affordable >= 1 &&
              play(static_cast<std::size_t>(std::min(static_cast<double>(wanted), affordable)));
  }
}

bool Race::play(std::size_t rounds) {
  const std::vector<const Contender*> order = by_time();
  std::vector<Contender*> players;
  std::vector<Config> configs;
  for (Contender& contender : contenders_) {
    if (is_out(contender, order)) continue;
    players.push_back(&contender);
    configs.push_back(contender.trial.config);
  }
  if (players.empty()) return false;
  const auto timings = executor_.time(configs, rounds);
  if (!timings) {
    find_culprit(players, rounds);
    return play(rounds);
  }
  for (std::size_t i = 0; i < players.size(); ++i) {
    std::ranges::copy(timings->samples[i], std::back_inserter(players[i]->samples));
  }
  rounds_ += rounds;
  elapsed_ += timings->elapsed;
  foreign_ += timings->foreign;
  per_round_ = timings->elapsed / static_cast<double>(rounds);
  return true;
}

/// Always fails at least one, so that the race ends. If none fails alone, that is the last.
void Race::find_culprit(const std::vector<Contender*>& suspects, std::size_t rounds) {
  const auto found = std::ranges::find_if(suspects, [&](const Contender* suspect) {
    return suspect == suspects.back() || !executor_.time({suspect->trial.config}, rounds);
  });
  (*found)->trial.outcome = Outcome::crashed;
  (*found)->trial.detail = "it passed once, then crashed or hung when it was measured again";
}

double Race::least_gain(const Contender& a, const Contender& b) const {
  return rules_.least_gain * (is_own(&a) && is_own(&b) ? 1 : kVariantGainFactor);
}

bool Race::is_incumbent(const Contender& contender) const {
  return std::ranges::find(incumbents_, contender.trial.config) != incumbents_.end();
}

/// A few short launches can agree by chance, on a coarse timer.
bool Race::has_enough_rounds() const {
  const bool steady = std::ranges::all_of(
      contenders_, [](const Contender& contender) { return contender.trial.time_us > kSteadyUs; });
  return rounds_ >= (steady ? kFirstRounds : kLeastRounds);
}

bool Race::is_out(const Contender& contender, const Standings& all) const {
  if (!contender.trial.ok() || contender.samples.size() < rounds_) return true;
  if (rounds_ < kFirstRounds) return false;
  const Standings rivals = is_own(&contender) ? only_own(all) : all;
  const Contender& leader = *rivals.front();
  if (&contender == &leader) return false;
  // One that is far behind has been measured well enough, and would use up most of the time.
  if (std::ranges::min(contender.samples) > kFarBehind * time_of(&leader)) return true;
  if (is_incumbent(contender) || !has_enough_rounds()) return false;
  const bool overtime =
      rounds_ < kLeastRounds && per_round_ * static_cast<double>(kLeastRounds) > rules_.allowance;
  return (overtime && &contender != rivals[1]) ||
         advantage(leader.samples, contender.samples).surely_above(-least_gain(leader, contender));
}

bool Race::decided() const {
  const Standings all = by_time();
  const Standings own = only_own(all);
  return has_enough_rounds() && std::ranges::all_of(all, [&](const Contender* other) {
           if (other == all.front() || is_out(*other, all)) return true;
           const Contender& leader = *(is_own(other) && other != own.front() ? own : all).front();
           const Advantage lead = advantage(leader.samples, other->samples);
           const double gain = least_gain(leader, *other);
           return lead.surely_above(gain) || lead.margin < gain;
         });
}

/// A device's speed drifts, so those that dropped out go last, whatever their times.
Race::Standings Race::by_time() const {
  std::vector<const Contender*> order;
  for (const Contender& contender : contenders_) {
    if (contender.trial.ok() && !contender.samples.empty()) order.push_back(&contender);
  }
  std::ranges::stable_sort(order, {}, [&](const Contender* contender) {
    return std::pair(contender->samples.size() < rounds_, time_of(contender));
  });
  return order;
}

const Contender* Race::first_incumbent(const Standings& field) const {
  for (const Config& config : incumbents_) {
    const auto found =
        std::ranges::find(field, config, [](const Contender* c) { return c->trial.config; });
    if (found != field.end()) return *found;
  }
  return nullptr;
}

const Contender* Race::winner_of(const Standings& field, const Contender* defender) const {
  if (defender == nullptr) return field.empty() ? nullptr : field.front();
  const double far_behind = rounds_ < kLeastRounds ? kFarBehindInFewRounds : kFarBehind;
  return *std::ranges::find_if(field, [&](const Contender* challenger) {
    return challenger == defender ||
           advantage(challenger->samples, defender->samples)
               .surely_above(least_gain(*challenger, *defender)) ||
           std::ranges::min(defender->samples) > far_behind * time_of(challenger);
  });
}

std::vector<const Contender*> Race::ranking() const {
  Standings ranked = by_time();
  const Standings own = only_own(ranked);
  const Contender* own_winner = winner_of(own, first_incumbent(own));

  Standings variants = ranked;
  std::erase_if(variants, is_own);
  const Contender* incumbent = first_incumbent(variants);
  Standings field = ranked;
  std::erase_if(field, [&](const Contender* c) { return is_own(c) && c != own_winner; });
  const Contender* winner = winner_of(field, incumbent != nullptr ? incumbent : own_winner);

  std::ranges::stable_sort(ranked, {}, [&](const Contender* c) {
    return std::tuple(c != winner, c != own_winner, time_of(c));
  });
  return ranked;
}

double Race::foreign_load() const {
  // The host counts busy time in ticks of 10 ms.
  return std::max(foreign_ - Seconds(0.01), Seconds(0)) / std::max(elapsed_, Seconds(1e-3));
}

}  // namespace ndtune

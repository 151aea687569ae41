#include "tuner/pipeline/race.h"

#include <algorithm>
#include <cmath>

#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

constexpr std::size_t kFirstRounds = 3;
constexpr std::size_t kLeastRounds = 9;
constexpr std::size_t kMostRounds = 600;

double time_of(const Contender* contender) { return winsorized_mean(contender->samples); }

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

bool Race::holds(const Contender& contender) const {
  return std::ranges::find(incumbents_, contender.trial.config) != incumbents_.end();
}

/// A few short launches can agree by chance, on a coarse timer.
bool Race::has_enough_rounds() const {
  const bool steady = std::ranges::all_of(
      contenders_, [](const Contender& contender) { return contender.trial.time_us > kSteadyUs; });
  return rounds_ >= (steady ? kFirstRounds : kLeastRounds);
}

bool Race::is_out(const Contender& contender, const std::vector<const Contender*>& order) const {
  if (!contender.trial.ok() || contender.samples.size() < rounds_) return true;
  if (rounds_ < kFirstRounds || &contender == order.front()) return false;
  // One that is far behind has been measured well enough, and would use up most of the time.
  if (std::ranges::min(contender.samples) > 1.5 * time_of(order.front())) return true;
  if (holds(contender) || !has_enough_rounds()) return false;
  const bool overtime =
      rounds_ < kLeastRounds && per_round_ * static_cast<double>(kLeastRounds) > rules_.allowance;
  return (overtime && &contender != order[1]) ||
         advantage(order.front()->samples, contender.samples).surely_above(-rules_.least_gain);
}

bool Race::decided() const {
  const std::vector<const Contender*> order = by_time();
  return has_enough_rounds() && std::ranges::all_of(order, [&](const Contender* other) {
           if (other == order.front() || is_out(*other, order)) return true;
           const Advantage lead = advantage(order.front()->samples, other->samples);
           return lead.surely_above(rules_.least_gain) || lead.margin < rules_.least_gain;
         });
}

/// A device's speed drifts, so those that dropped out go last, whatever their times.
std::vector<const Contender*> Race::by_time() const {
  std::vector<const Contender*> order;
  for (const Contender& contender : contenders_) {
    if (contender.trial.ok() && !contender.samples.empty()) order.push_back(&contender);
  }
  std::ranges::stable_sort(order, {}, [&](const Contender* contender) {
    return std::pair(contender->samples.size() < rounds_, time_of(contender));
  });
  return order;
}

std::vector<const Contender*> Race::ranking() const {
  std::vector<const Contender*> ranked = by_time();
  for (const Config& config : incumbents_) {
    const auto incumbent =
        std::ranges::find(ranked, config, [](const Contender* c) { return c->trial.config; });
    if (incumbent == ranked.end()) continue;
    const auto winner = std::find_if(ranked.begin(), incumbent, [&](const Contender* challenger) {
      // With few rounds the test can prove nothing, so a wide gap counts by itself.
      return advantage(challenger->samples, (*incumbent)->samples)
                 .surely_above(rules_.least_gain) ||
             std::ranges::min((*incumbent)->samples) >
                 (rounds_ < kLeastRounds ? 1.25 : 1.5) * time_of(challenger);
    });
    std::rotate(ranked.begin(), winner, winner + 1);
    break;
  }
  if (!ranked.empty()) std::ranges::stable_sort(ranked.begin() + 1, ranked.end(), {}, time_of);
  return ranked;
}

double Race::foreign_load() const {
  // The host counts busy time in ticks of 10 ms.
  return std::max(foreign_ - Seconds(0.01), Seconds(0)) / std::max(elapsed_, Seconds(1e-3));
}

}  // namespace ndtune

#pragma once

#include <vector>

#include "tuner/executor/executor.h"

namespace ndtune {

struct Contender {
  Trial trial;                       ///< ok, unless it failed in the race
  std::vector<double> samples = {};  ///< one per round, until it dropped out
};

struct RaceRules {
  Seconds allowance;      ///< after the rounds that any verdict needs, no more time than this
  Seconds limit;          ///< not even those, past this
  double least_gain = 0;  ///< the least relative gain that is worth a change
};

/// Measures checked configurations against each other in interleaved rounds, until the order at the
/// top is clear or time is up. Those that can no longer win drop out.
class Race {
 public:
  /// The first incumbent that survives stays ahead of any that does not beat it by more than both
  /// the noise and the least_gain.
  Race(Executor& executor, std::vector<Contender> contenders, std::vector<Config> incumbents,
       const RaceRules& rules);

  /// Those that survived: the winner first and the rest by time.
  [[nodiscard]] std::vector<const Contender*> ranking() const;
  [[nodiscard]] std::vector<Contender>& contenders() { return contenders_; }
  /// The share of the device that other programs were seen to take meanwhile.
  [[nodiscard]] double foreign_load() const;

 private:
  /// False if none is left to time.
  bool play(std::size_t rounds);
  void find_culprit(const std::vector<Contender*>& suspects, std::size_t rounds);
  [[nodiscard]] std::vector<const Contender*> by_time() const;
  [[nodiscard]] bool holds(const Contender& contender) const;
  [[nodiscard]] bool has_enough_rounds() const;
  [[nodiscard]] bool is_out(const Contender& contender,
                            const std::vector<const Contender*>& order) const;
  [[nodiscard]] bool decided() const;

  Executor& executor_;
  std::vector<Contender> contenders_;
  std::vector<Config> incumbents_;
  RaceRules rules_;
  std::size_t rounds_ = 0;
  Seconds elapsed_{0};
  Seconds foreign_{0};
  Seconds per_round_{0};
};

}  // namespace ndtune

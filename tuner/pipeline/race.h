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
/// top is clear or time is up. Those that can no longer win drop out. A caller that builds no
/// variants needs the best launch of the own source, so a contender of that source drops out only
/// against another of it.
class Race {
 public:
  /// An incumbent stays ahead of any challenger that does not beat it by more than both the noise
  /// and the least gain, which is doubled where either is a variant. Of the own source's
  /// incumbents the first that survives counts. It also defends against the variants, unless one
  /// of those is an incumbent.
  Race(Executor& executor, std::vector<Contender> contenders, std::vector<Config> incumbents,
       const RaceRules& rules);

  /// Those that survived: the winner, the own source's winner if that is another, then the rest
  /// by time.
  [[nodiscard]] std::vector<const Contender*> ranking() const;
  [[nodiscard]] std::vector<Contender>& contenders() { return contenders_; }
  /// The share of the device that other programs were seen to take meanwhile.
  [[nodiscard]] double foreign_load() const;

 private:
  /// Contenders that have been timed and have not failed, the fastest first.
  using Standings = std::vector<const Contender*>;

  /// False if none is left to time.
  bool play(std::size_t rounds);
  void find_culprit(const std::vector<Contender*>& suspects, std::size_t rounds);
  [[nodiscard]] Standings by_time() const;
  [[nodiscard]] bool is_incumbent(const Contender& contender) const;
  [[nodiscard]] double least_gain(const Contender& a, const Contender& b) const;
  [[nodiscard]] bool has_enough_rounds() const;
  [[nodiscard]] bool is_out(const Contender& contender, const Standings& all) const;
  [[nodiscard]] bool decided() const;
  /// Null if no incumbent is in the `field`.
  [[nodiscard]] const Contender* first_incumbent(const Standings& field) const;
  /// The fastest of the `field` that clearly beats the `defender`, or else the defender.
  [[nodiscard]] const Contender* winner_of(const Standings& field, const Contender* defender) const;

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

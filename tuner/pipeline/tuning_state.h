#pragma once

#include <vector>

#include "tuner/model/default_launch.h"
#include "tuner/pipeline/exploration.h"
#include "tuner/pipeline/race.h"
#include "tuner/pipeline/run.h"

namespace ndtune {

/// CPU devices share their cores and caches with everything else, so they get wider margins.
/// Each of their trials also costs a compilation, so their search gives up sooner.
struct Margins {
  double least_gain;  ///< see RaceRules
  double shortlist;   ///< how far behind the best a rough time may be, to enter the race
  double change;      ///< a ratio of times that means that something has changed
  double unsteady;    ///< a spread of samples that means other work
  Seconds allowance;
  ModelSettings search = {};
};

/// The trials of one run, and the steps that a kernel's own source and its variants both go
/// through. The references outlive it.
class TuningState {
 public:
  /// Throws InputError if the size has no default launch.
  TuningState(Executor& on, const Manifest& of, const Device& model, const RunRequest& asked,
              Journal& log);

  const Trial& note(const Trial& trial);
  [[nodiscard]] std::string name(const Config& config) const;
  /// Why a configuration failed, in words that quote no source.
  [[nodiscard]] std::string explain(const Trial& failure) const;

  /// As the executor's, which may then no longer be set up for searching and timing.
  Trial establish(const Size& size, const Config& baseline, const DataSet& data = {});
  void return_to_tuned_size();
  Simulation simulate(const Config& config, const DataSet& data = {}) {
    return executor.simulate(request.size, config, data);
  }
  /// The manifest's own `datasets`, which belong to its first size.
  [[nodiscard]] std::vector<DataSet> listed_data_sets() const;
  /// Whether one launch of the reference takes less than that share of the budget.
  [[nodiscard]] bool can_afford(double share) const;

  /// Adds a search's trials for at most `limit`. It may not settle within `least`.
  void pursue(Search search, Seconds least, Seconds limit);
  /// The earlier searches that touch a space.
  [[nodiscard]] std::vector<Prior> priors(const Coordinates& coordinates) const;
  /// `incumbents`, and then the trials of the own or the rewritten source that deserve a race.
  [[nodiscard]] std::vector<Config> shortlist(std::vector<Config> incumbents, bool rewritten) const;
  /// Checks the configurations once more, on the worker that will time them.
  std::vector<Contender> admit(const std::vector<Config>& configs);
  /// Admits the configurations and times them. Those that fail meanwhile are noted.
  Race run_race(const std::vector<Config>& configs, const std::vector<Config>& incumbents,
                const RaceRules& under);
  [[nodiscard]] RaceRules rules() const;
  /// For confirming an earlier winner.
  [[nodiscard]] RaceRules quick_rules() const;
  /// Throws Disturbed if the run needs quiet and a race did not have it.
  void require_quiet(const Race& race, const Contender& winner) const;
  static void require_load_below_limit(double load);
  /// The request's, if it has a winner.
  [[nodiscard]] const Result* incumbent() const;

  Executor& executor;
  const Manifest& manifest;
  const Device& device;
  const RunRequest& request;
  Journal& journal;
  const Margins& margins;
  Config reference;  ///< the default, until `choose_reference` has spoken
  Trials trials;

 private:
  bool at_tuned_size_ = false;
};

Finalist finalist_of(const Contender& contender);

}  // namespace ndtune

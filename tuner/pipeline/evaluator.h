#pragma once

#include <string>
#include <vector>

#include "tuner/model/default_launch.h"
#include "tuner/pipeline/exploration.h"
#include "tuner/pipeline/race.h"
#include "tuner/pipeline/run.h"

namespace ndtune {

/// Tries configurations against one run's reference, and keeps the latest trial of each. It knows
/// whether the executor is still at the tuned size, so all changes of size go through it. What it
/// is constructed with must outlive it.
class Evaluator {
 public:
  /// Throws InputError if the size has no default launch.
  Evaluator(Executor& executor, const Manifest& manifest, const Device& device,
            const RunRequest& request, Journal& journal);

  [[nodiscard]] Executor& executor() const { return executor_; }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] const RunRequest& request() const { return request_; }
  /// The request's earlier result, if it has a winner.
  [[nodiscard]] const Result* incumbent() const;

  /// The configuration whose output counts as right: the default, until another is set.
  [[nodiscard]] const Config& reference() const { return reference_; }
  void set_reference(const Config& config) { reference_ = config; }
  /// The reference's rough time. It must have been tried.
  [[nodiscard]] double reference_us() const { return trials_.at(reference_).time_us; }
  /// Whether one launch of the reference takes less than that share of the budget.
  [[nodiscard]] bool can_afford(double share) const;

  [[nodiscard]] const Trials& trials() const { return trials_; }
  /// Whether the configuration has been tried, and has not failed since.
  [[nodiscard]] bool has_passed(const Config& config) const;
  /// The trials of one source that passed, the fastest first by their rough times.
  [[nodiscard]] std::vector<const Trial*> fastest(SourceId source) const;
  /// Keeps a trial in place of any earlier one of its configuration, and tells the journal.
  const Trial& note(const Trial& trial);
  /// Lets a configuration be tried anew, after the reference has changed.
  void forget(const Config& config) { trials_.erase(config); }

  /// As the executor's, which may then no longer be set up for searching and timing.
  Trial establish(const Size& size, const Config& baseline, const DataSet& data = {});
  void return_to_tuned_size();
  Simulation simulate(const Config& config, const DataSet& data = {}) {
    return executor_.simulate(request_.size, config, data);
  }
  /// The manifest's own `datasets`, which belong to its first size.
  [[nodiscard]] std::vector<DataSet> listed_data_sets() const;

  /// Adds a search's trials for at most `limit`. It may not settle within `least`.
  void explore(Search search, Seconds least, Seconds limit);
  /// Checks the configurations once more, on the worker that will time them. Gives those that pass.
  std::vector<Contender> admit(const std::vector<Config>& configs);

  [[nodiscard]] std::string name(const Config& config) const;
  /// Why a configuration failed, in words that quote no source.
  [[nodiscard]] std::string explain(const Trial& failure) const;

 private:
  Executor& executor_;
  const Manifest& manifest_;
  const Device& device_;
  const RunRequest& request_;
  Journal& journal_;
  Config reference_;
  Trials trials_;
  bool at_tuned_size_ = false;
};

}  // namespace ndtune

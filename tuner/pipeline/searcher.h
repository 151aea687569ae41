#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuner/base/running_clock.h"
#include "tuner/pipeline/evaluator.h"

namespace ndtune {

/// A run's search: first the own source, then the variants with the params that lead there. It
/// divides the budget, which starts when it is constructed. The trials go to the evaluator.
class Searcher {
 public:
  explicit Searcher(Evaluator& evaluator)
      : evaluator_(evaluator), constrained_(evaluator.manifest()) {}

  /// Starts the device while the search is planned, and gives builders their first programs.
  void plan_while_device_starts();
  /// Adds a constraint to those of the manifest.
  void narrow(const std::string& constraint);
  /// Whether a launch is legal under all the constraints.
  [[nodiscard]] bool allows(const Config& config) const;

  void search_own_source();
  /// False if a firm budget has too little left.
  [[nodiscard]] bool has_time_for_variants() const;
  /// Searches among the request's variants, with these values of the params.
  void search_variants(const std::vector<std::int64_t>& params);

 private:
  [[nodiscard]] bool tries_all() const;
  [[nodiscard]] Search plan() const;
  /// The earlier searches that touch a space.
  [[nodiscard]] std::vector<Prior> priors(const Coordinates& coordinates) const;
  [[nodiscard]] Seconds elapsed() const { return RunningClock::now() - start_; }
  /// What is left for searching, if `winners` are then to be raced and verified.
  [[nodiscard]] Seconds time_left(int winners) const;

  Evaluator& evaluator_;
  Manifest constrained_;
  std::optional<Search> planned_;
  RunningClock::time_point start_ = RunningClock::now();
  Seconds set_up_{0};  ///< the time before the first trial
};

}  // namespace ndtune

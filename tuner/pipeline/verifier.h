#pragma once

#include <map>
#include <string>

#include "tuner/pipeline/evaluator.h"

namespace ndtune {

/// What the checks beyond the search's own have shown of one configuration.
struct Evidence {
  bool right = true;      ///< it may be served at the tuned size
  bool portable = false;  ///< and at others
  bool suspect = false;   ///< it went wrong at some size
  bool unproven = false;  ///< it is not right only for want of a check that could not be made
  bool strict = false;    ///< see Finalist
  std::string warning = {};
};

/// Puts whatever may be served through checks that are hard to fool: another order of its items, a
/// simulator, several data sets and awkward sizes. The evaluator must have its reference.
class Verifier {
 public:
  explicit Verifier(Evaluator& evaluator) : evaluator_(evaluator) {}

  /// Has the simulator start on all that `examine` will ask it about the reference.
  void prepare();
  /// Each configuration is examined once. One that is not right is noted as a failed trial. The
  /// executor may be left at another size.
  const Evidence& examine(const Config& config);

  /// Where the reference itself has gone wrong, which keeps anything from being portable.
  [[nodiscard]] const std::vector<Size>& reference_fails_at() const { return reference_fails_at_; }
  [[nodiscard]] const std::string& reference_warning() const { return reference_warning_; }

 private:
  /// A failure's detail, or nothing.
  using Problem = std::optional<std::string>;

  bool params_are_right(const std::vector<std::int64_t>& params);
  Problem find_problem(const Config& config, Evidence& evidence);
  Problem simulate(const Config& config, Evidence& evidence);
  Problem try_other_sizes(const Config& config, Evidence& evidence);
  Problem prove_at_tuned_size(const Config& config, Evidence& evidence);
  Problem compare(const Config& config, const Size& size, const Config& baseline,
                  const std::vector<DataSet>& data_sets, std::size_t* compared = nullptr);
  void suspect(const Config& config, const std::string& problem, Evidence& evidence) const;
  void blame_reference(const Size& size, const std::string& problem);

  [[nodiscard]] bool may_compute_otherwise(const Config& config) const;
  [[nodiscard]] bool has_inputs_for(DataSet::Kind kind) const;
  std::vector<DataSet> data_sets(std::initializer_list<DataSet::Kind> kinds, std::uint32_t seeds);
  std::vector<DataSet> all_data_sets(std::uint32_t seeds);

  Evaluator& evaluator_;
  std::map<Config, Evidence> examined_;
  std::vector<Size> reference_fails_at_;
  std::string reference_warning_;
};

/// How the output changes when the items run in the opposite order, if it does.
std::optional<Trial> find_race(Executor& executor, const Config& config);

}  // namespace ndtune

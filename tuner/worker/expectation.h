#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tuner/worker/guarded_buffer.h"

namespace ndtune::worker {

/// What one buffer must hold after a launch.
class Expectation {
 public:
  /// Takes what the reference left in `buffer`, or `expected` if that is given, as right.
  /// `written` says whether the reference changed the buffer. Throws TrialFailure.
  Expectation(Toolkit& toolkit, GuardedBuffer& buffer, bool written,
              std::optional<std::string_view> expected);

  /// Enqueues the comparisons for `judge`.
  void compare();
  /// Throws TrialFailure if the launch wrote outside the buffer.
  void judge_guards(const std::vector<Difference>& differences) const {
    buffer_.judge_guards(differences[guards_slot_], differences[guards_slot_ + 1]);
  }
  /// Throws TrialFailure, saying where and by how much, if the launch left anything else.
  void judge(const std::vector<Difference>& differences) const;

  /// An element that starts with its right value would pass unwritten. `poison` gives such elements
  /// another start; after a run of the reference, `keep_overwritten_poison` takes that back where
  /// the reference relied on it; `settle` keeps the change or undoes all of it.
  void poison();
  void keep_overwritten_poison();
  void settle(bool keep);

  [[nodiscard]] bool is_output() const { return output_; }
  /// Whether the check proves that the buffer is unchanged.
  [[nodiscard]] bool is_input() const { return !output_ && arg_.check == Arg::Check::elements; }
  [[nodiscard]] GuardedBuffer& buffer() const { return buffer_; }

 private:
  /// Integers add modulo their width, as the caller's own sum would.
  struct Total {
    long double real = 0;
    long double magnitude = 0;
    std::uint64_t integer = 0;
  };

  [[nodiscard]] Total total_of(std::string_view scalars) const;
  [[nodiscard]] double typical_magnitude() const;
  [[nodiscard]] Range compared() const;
  void reject_nan() const;
  void judge_sum() const;

  Toolkit& toolkit_;
  GuardedBuffer& buffer_;
  const Arg& arg_;
  bool output_;
  std::int64_t scalars_;
  Bounds bounds_;
  Total total_;
  cl::Buffer wanted_;    ///< null unless elements of an output are checked
  cl::Buffer original_;  ///< the initial contents, while they are poisoned on trial
  Toolkit::Slot guards_slot_ = 0;
};

}  // namespace ndtune::worker

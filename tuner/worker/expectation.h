#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tuner/worker/guarded_buffer.h"
#include "tuner/worker/totals.h"

namespace ndtune::worker {

/// What one buffer must hold after a launch.
class Expectation {
 public:
  enum class Match : std::uint8_t {
    tolerance,  ///< as the manifest says
    whole,      ///< the arithmetic is exact, so values must be all but equal
    value,      ///< equal
    bits,       ///< equal, in the sign of a zero and the kind of a NaN too
  };

  /// Takes what the reference left in `buffer`, or `expected` if that is given, as right.
  /// `output` says whether the buffer may change. Throws TrialFailure.
  Expectation(BufferOperations& operations, GuardedBuffer& buffer, bool output,
              std::optional<std::string_view> expected, Match match);

  /// Enqueues the comparisons for `judge`.
  void compare();
  /// Throws TrialFailure if the launch wrote outside the buffer.
  void judge_guards(const std::vector<Difference>& differences) const {
    buffer_.judge_guards(differences[guards_slot_], differences[guards_slot_ + 1]);
  }
  /// Throws TrialFailure, saying where and by how much, if the launch left anything else.
  void judge(const std::vector<Difference>& differences) const;
  /// Whether the buffer holds the right elements in a wrong order.
  [[nodiscard]] bool is_reordered() const;

  /// An element that starts with its right value would pass unwritten. `poison` gives such elements
  /// another start; after a run of the reference, `keep_overwritten_poison` takes that back where
  /// the reference relied on it; `settle` keeps the change or undoes all of it.
  void poison();
  void keep_overwritten_poison();
  void settle(bool keep);

  [[nodiscard]] bool is_output() const { return output_; }
  /// Whether the check proves that the buffer is unchanged.
  [[nodiscard]] bool is_input() const { return !output_ && arg_.check == Check::elements; }
  /// Whether the right output has a NaN, or nothing finite, so that a check would prove little.
  [[nodiscard]] bool has_nan() const { return has_nan_; }
  [[nodiscard]] GuardedBuffer& buffer() const { return buffer_; }

 private:
  [[nodiscard]] bool checks_totals() const {
    return arg_.check != Check::elements && arg_.check != Check::none;
  }
  [[nodiscard]] std::string download(const cl::Buffer& source) const {
    return buffer_.download(source, {0, buffer_.scalars()});
  }
  void keep_elements(std::optional<std::string_view> expected);
  [[nodiscard]] std::vector<double> sample(const cl::Buffer& source) const;
  void set_bounds(const std::vector<double>& right, Match match);
  [[nodiscard]] Range compared() const;
  void judge_totals() const;

  BufferOperations& operations_;
  GuardedBuffer& buffer_;
  const BufferArg& arg_;
  bool output_;
  bool bitwise_;
  bool has_nan_ = false;
  std::int64_t scalars_;
  Bounds bounds_;
  Totals totals_;
  std::uint64_t hash_ = 0;  ///< of the right elements, if their order is free
  cl::Buffer wanted_;       ///< null unless elements of an output are checked
  cl::Buffer original_;     ///< the initial contents, while they are poisoned on trial
  BufferOperations::Slot guards_slot_ = 0;
};

}  // namespace ndtune::worker

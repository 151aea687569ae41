#pragma once

#include <string_view>

#include "tuner/executor/protocol/data_set.h"
#include "tuner/model/kernel.h"
#include "tuner/model/launch.h"
#include "tuner/worker/buffer_operations.h"

namespace ndtune::worker {

/// A buffer argument between two guard zones, with a second copy of its initial contents.
class GuardedBuffer {
 public:
  /// What follows a short file: the file again, its second half again, or an ordinary value.
  enum class Rest : std::uint8_t { repeats, second_half, plain };

  /// The references must outlive it.
  GuardedBuffer(BufferOperations& operations, const BufferArg& arg, const DataFiles& files,
                std::size_t index);

  /// Has the next `resize` fill it anew. Only an input gets a spike.
  void choose_data(const DataSet& data, bool is_input);
  /// Gives it the plan's count, with the rear guard right behind. Throws TrialFailure.
  void resize(const Plan& plan);
  /// Fills the guards with an ordinary value if `plain`, and otherwise with their `guard_pattern`.
  void replace_guards(bool plain);
  /// Fills what a short file leaves over.
  void fill_rest(Rest rest);
  /// Brings back the initial contents and the guards, unless they are known to be there.
  void restore();
  void mark_dirty() { dirty_ = true; }
  void mark_clean() { dirty_ = false; }

  /// Enqueues the comparison of the front guard; that of the rear one takes the next slot.
  BufferOperations::Slot compare_guards();
  /// Throws TrialFailure if either guard was written.
  void judge_guards(const Difference& front, const Difference& rear);

  /// A buffer with this one's layout, holding what `source` does now.
  [[nodiscard]] cl::Buffer snapshot(const cl::Buffer& source) const;
  /// Copies scalars between the host and the data of a buffer with this one's layout.
  void upload(const cl::Buffer& target, std::string_view scalars) const;
  [[nodiscard]] std::string download(const cl::Buffer& source, Range scalars) const;

  [[nodiscard]] const BufferArg& arg() const { return arg_; }
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::int64_t scalars() const { return count_ * arg_.type.lanes(); }
  /// How many of them a file supplies before it repeats.
  [[nodiscard]] std::int64_t scalars_in_file() const { return in_file_; }
  /// The first `scalars` of the data, as a range of `live` or `initial`.
  [[nodiscard]] Range data(std::int64_t scalars) const { return {front_, front_ + scalars}; }
  [[nodiscard]] const cl::Buffer& view() const { return view_; }  ///< what the kernel gets
  [[nodiscard]] const cl::Buffer& live() const { return live_; }
  [[nodiscard]] const cl::Buffer& initial() const { return initial_; }

 private:
  void allocate();
  void fill_data(const Plan& plan);
  [[nodiscard]] Range rear() const { return {front_ + scalars(), front_ + scalars() + rear_}; }
  [[nodiscard]] std::size_t bytes(std::int64_t scalars) const {
    return static_cast<std::size_t>(scalars * arg_.type.scalar_bytes);
  }

  BufferOperations& operations_;
  const BufferArg& arg_;
  const DataFiles& files_;
  std::uint32_t index_;
  DataSet data_;
  bool is_input_ = false;
  std::int64_t count_ = 0;
  std::int64_t in_file_ = 0;
  std::int64_t capacity_ = 0;  ///< in scalars, as are the guards' lengths
  std::int64_t front_ = 0;
  std::int64_t rear_ = 0;
  cl::Buffer live_, view_, initial_;
  bool dirty_ = true;
};

}  // namespace ndtune::worker

#include "tuner/worker/guarded_buffer.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/worker/patterns.h"

namespace ndtune::worker {
namespace {

/// This length also keeps the kernel's view as aligned as any buffer.
constexpr std::int64_t kFrontGuardBytes = std::int64_t{64} << 10;
// Most stray writes go past the end, and further in a larger buffer. So the rear guard is a
// fraction of the data, within these bounds.
constexpr std::int64_t kDataPerRearGuard = 8;
constexpr std::int64_t kLeastRearGuardBytes = std::int64_t{256} << 10;
constexpr std::int64_t kMostRearGuardBytes = std::int64_t{4} << 20;

}  // namespace

GuardedBuffer::GuardedBuffer(BufferOperations& operations, const BufferArg& arg,
                             const DataFiles& files, std::size_t index)
    : operations_(operations),
      arg_(arg),
      files_(files),
      index_(static_cast<std::uint32_t>(index)) {}

void GuardedBuffer::allocate() {
  if (scalars() > UINT32_MAX) {
    throw TrialFailure(Outcome::refused,
                       fmt::format("{} has over 2^32 scalars, which is the limit", arg_.name),
                       Cause::uncheckable);
  }
  const Context& context = operations_.context();
  const auto data_bytes = static_cast<std::int64_t>(bytes(scalars()));
  const auto in_blocks = [](std::int64_t length) {
    return (length + BufferOperations::kBlockBytes - 1) / BufferOperations::kBlockBytes *
           BufferOperations::kBlockBytes;
  };
  // Near the device's limit for one buffer, the guards get what is left.
  const std::int64_t spare =
      std::max<std::int64_t>(context.device.limits.buffer_bytes - in_blocks(data_bytes), 0) /
      BufferOperations::kBlockBytes * BufferOperations::kBlockBytes;
  const std::int64_t front_bytes = spare >= 2 * kFrontGuardBytes ? kFrontGuardBytes : 0;
  const std::int64_t rear_bytes = std::min(
      std::clamp(data_bytes / kDataPerRearGuard, kLeastRearGuardBytes, kMostRearGuardBytes),
      spare - front_bytes);
  const std::int64_t total = in_blocks(front_bytes + data_bytes + rear_bytes);
  front_ = front_bytes / arg_.type.scalar_bytes;
  rear_ = rear_bytes / arg_.type.scalar_bytes;
  view_ = live_ = initial_ = cl::Buffer();
  live_ = cl::Buffer(context.context, CL_MEM_READ_WRITE, static_cast<std::size_t>(total));
  initial_ = cl::Buffer(context.context, CL_MEM_READ_WRITE, static_cast<std::size_t>(total));
  // The view ends with the data, because a __constant argument has a small limit.
  const cl_buffer_region region{bytes(front_), bytes(scalars())};
  view_ = live_.createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region);
  capacity_ = scalars();
}

void GuardedBuffer::choose_data(const DataSet& data, bool is_input) {
  data_ = data;
  is_input_ = is_input;
  count_ = 0;
}

void GuardedBuffer::fill_data(const Plan& plan) {
  in_file_ = scalars();
  if (arg_.fill.kind == Fill::Kind::file) {
    const std::string_view stored = file_scalars(arg_, files_, scalars());
    upload(initial_, stored);
    in_file_ = std::ssize(stored) / arg_.type.scalar_bytes;
    fill_rest(Rest::repeats);
    return;
  }
  const Range all = data(scalars());
  operations_.fill(initial_, all, arg_.type, data_pattern(arg_, index_, plan.bindings, data_));
  if (data_.kind != DataSet::Kind::spike || !is_input_ || !arg_.fill.is_drawn()) return;
  const std::int64_t first = data_.number % 4 < 2 ? all.last - arg_.type.lanes() : all.first;
  operations_.fill(initial_, {first, first + arg_.type.lanes()}, arg_.type,
                   spike_pattern(arg_, plan.bindings, data_.number % 2 == 0));
}

void GuardedBuffer::fill_rest(Rest rest) {
  if (in_file_ == scalars()) return;
  dirty_ = true;
  if (rest == Rest::plain) {
    // An integer may be an index, for which only 0 is safe.
    operations_.fill(initial_, {front_ + in_file_, front_ + scalars()}, arg_.type,
                     arg_.type.is_real() ? plain_pattern(arg_.type) : Pattern{});
    return;
  }
  // A multiple of this keeps structs of most lengths in step.
  constexpr std::size_t kStep = std::size_t{3} * 4096;
  const std::size_t first = rest == Rest::repeats ? 0 : bytes(in_file_) / 2 / kStep * kStep;
  for (std::size_t filled = bytes(in_file_); filled < bytes(scalars()); filled += filled - first) {
    operations_.context().queue.enqueueCopyBuffer(
        initial_, initial_, bytes(front_) + first, bytes(front_) + filled,
        std::min(filled - first, bytes(scalars()) - filled));
  }
}

void GuardedBuffer::replace_guards(bool plain) {
  dirty_ = true;
  for (const Range guard : {Range{0, front_}, rear()}) {
    operations_.fill(initial_, guard, arg_.type,
                     plain ? plain_pattern(arg_.type) : guard_pattern(arg_.type, index_));
  }
}

void GuardedBuffer::resize(const Plan& plan) {
  if (plan.counts[index_] == count_) return;
  count_ = plan.counts[index_];
  try {
    if (scalars() > capacity_) allocate();
    fill_data(plan);
  } catch (...) {
    count_ = 0;
    throw;
  }
  replace_guards(false);
}

void GuardedBuffer::restore() {
  if (!std::exchange(dirty_, false)) return;
  operations_.context().queue.enqueueCopyBuffer(initial_, live_, 0, 0, bytes(rear().last));
}

BufferOperations::Slot GuardedBuffer::compare_guards() {
  const BufferOperations::Slot slot =
      operations_.compare(live_, initial_, {0, front_}, arg_.type, std::nullopt);
  operations_.compare(live_, initial_, rear(), arg_.type, std::nullopt);
  return slot;
}

void GuardedBuffer::judge_guards(const Difference& front, const Difference& rear) {
  if (front.count == 0 && rear.count == 0) return;
  const int lanes = arg_.type.lanes();
  // Writes this far out may have gone on beyond the guard.
  const bool tainted = (front.count > 0 && front.lowest < front_ / 2) ||
                       (rear.count > 0 && rear.highest > rear_ / 2);
  throw TrialFailure(
      Outcome::wrong,
      rear.count > 0
          ? fmt::format("writes out of bounds, past the end of {0}: to {0}[{1}], of {2} elements",
                        arg_.name, count_ + rear.lowest / lanes, count_)
          : fmt::format("writes out of bounds, before the start of {0}: to {0}[{1}]", arg_.name,
                        (front.highest - front_ - lanes + 1) / lanes),
      Cause::out_of_bounds, tainted);
}

cl::Buffer GuardedBuffer::snapshot(const cl::Buffer& source) const {
  const Context& context = operations_.context();
  cl::Buffer copy(context.context, CL_MEM_READ_WRITE, source.getInfo<CL_MEM_SIZE>());
  context.queue.enqueueCopyBuffer(source, copy, 0, 0, bytes(rear().last));
  return copy;
}

void GuardedBuffer::upload(const cl::Buffer& target, std::string_view scalars) const {
  operations_.context().queue.enqueueWriteBuffer(target, CL_TRUE, bytes(front_), scalars.size(),
                                                 scalars.data());
}

std::string GuardedBuffer::download(const cl::Buffer& source, Range scalars) const {
  std::string content(bytes(scalars.last - scalars.first), '\0');
  operations_.context().queue.enqueueReadBuffer(source, CL_TRUE, bytes(front_ + scalars.first),
                                                content.size(), content.data());
  return content;
}

}  // namespace ndtune::worker

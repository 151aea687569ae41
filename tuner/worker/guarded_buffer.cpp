#include "tuner/worker/guarded_buffer.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/spec/npy.h"
#include "tuner/spec/scalar.h"

namespace ndtune::worker {
namespace {

constexpr std::int64_t kKiB = 1024;

/// Each buffer has its own value, so that copying guard to guard shows. For reals it is a
/// signalling NaN: reading it spoils the output, and any arithmetic in place changes its bits.
Pattern guard_pattern(ElementType type, std::uint32_t index) {
  std::uint64_t bits = 0xA5A5A5A5A5A5A5A5;
  if (type.is_real()) {
    bits = type.scalar_bytes == 8   ? 0x7FF4A5A5A5A5A500
           : type.scalar_bytes == 4 ? 0x7FA5A500
                                    : 0x7D00;
  }
  return {.low = bits ^ index};
}

Pattern data_pattern(const Arg& arg, std::uint32_t index, const Bindings& bindings) {
  if (arg.fill.kind == Fill::Kind::zeros) return {};
  if (arg.fill.kind == Fill::Kind::iota) return {.kind = Pattern::iota};
  // Wide integers stay small, so that sums and products of two do not overflow.
  Pattern pattern{.kind = Pattern::uniform,
                  .seed = (index + 1) * 0x632BE5ABU,
                  .span = arg.type.scalar_bytes <= 2 ? 65536U : 32768U,
                  .ends = {0, 1}};
  if (arg.type.scalar_bytes == 1) pattern.span = 256;
  if (arg.fill.kind != Fill::Kind::range) return pattern;
  const auto& [low, high] = arg.fill.range;
  if (arg.type.is_real()) {
    pattern.ends = {static_cast<float>(real_value(low, bindings)),
                    static_cast<float>(real_value(high, bindings))};
    return pattern;
  }
  if (std::holds_alternative<Expression>(high) &&
      real_value(high, bindings) < real_value(low, bindings)) {
    throw TrialFailure(Outcome::refused, fmt::format("the range that fills {} is empty", arg.name));
  }
  pattern.low = integer_bits(low, bindings);
  pattern.span = integer_bits(high, bindings) - pattern.low + 1;
  return pattern;
}

}  // namespace

GuardedBuffer::GuardedBuffer(Toolkit& toolkit, const KernelPackage& package, std::size_t index)
    : toolkit_(toolkit),
      arg_(package.kernel.manifest.args[index]),
      files_(package.data),
      index_(static_cast<std::uint32_t>(index)) {}

void GuardedBuffer::allocate() {
  if (scalars() > UINT32_MAX) {
    throw TrialFailure(Outcome::refused,
                       fmt::format("{} has over 2^32 scalars, which is the limit", arg_.name));
  }
  const Context& context = toolkit_.context();
  const auto data_bytes = static_cast<std::int64_t>(bytes(scalars()));
  // The front guard's length also keeps the view as aligned as any buffer.
  const std::int64_t front_bytes = 64 * kKiB;
  const std::int64_t rear_bytes = std::clamp(data_bytes / 8, 256 * kKiB, 4096 * kKiB);
  const std::int64_t total =
      (front_bytes + data_bytes + rear_bytes) / Toolkit::kBlockBytes * Toolkit::kBlockBytes +
      Toolkit::kBlockBytes;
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

void GuardedBuffer::fill_data(const Plan& plan) {
  if (arg_.fill.kind != Fill::Kind::file) {
    toolkit_.fill(initial_, data(scalars()), arg_.type, data_pattern(arg_, index_, plan.bindings));
    return;
  }
  const std::string_view stored = npy_data(files_.at(arg_.fill.file), arg_.fill.file, arg_.type);
  if (stored.size() < bytes(scalars()) && (!arg_.fill.repeat || stored.empty())) {
    throw TrialFailure(Outcome::refused,
                       fmt::format("{} has {} values, and {} needs {} at this size", arg_.fill.file,
                                   stored.size() / bytes(1), arg_.name, scalars()));
  }
  upload(initial_, stored.substr(0, bytes(scalars())));
  for (std::size_t filled = stored.size(); filled < bytes(scalars()); filled *= 2) {
    toolkit_.context().queue.enqueueCopyBuffer(initial_, initial_, bytes(front_),
                                               bytes(front_) + filled,
                                               std::min(filled, bytes(scalars()) - filled));
  }
}

void GuardedBuffer::resize(const Plan& plan) {
  if (plan.counts[index_] == count_) return;
  count_ = plan.counts[index_];
  dirty_ = true;
  try {
    if (scalars() > capacity_) allocate();
    fill_data(plan);
  } catch (...) {
    count_ = 0;
    throw;
  }
  for (const Range guard : {Range{0, front_}, rear()}) {
    toolkit_.fill(initial_, guard, arg_.type, guard_pattern(arg_.type, index_));
  }
}

void GuardedBuffer::restore() {
  if (!std::exchange(dirty_, false)) return;
  toolkit_.context().queue.enqueueCopyBuffer(initial_, live_, 0, 0, bytes(rear().last));
}

Toolkit::Slot GuardedBuffer::compare_guards() {
  const Toolkit::Slot slot =
      toolkit_.compare(live_, initial_, {0, front_}, arg_.type, std::nullopt);
  toolkit_.compare(live_, initial_, rear(), arg_.type, std::nullopt);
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
      tainted);
}

cl::Buffer GuardedBuffer::snapshot(const cl::Buffer& source) const {
  const Context& context = toolkit_.context();
  cl::Buffer copy(context.context, CL_MEM_READ_WRITE, source.getInfo<CL_MEM_SIZE>());
  context.queue.enqueueCopyBuffer(source, copy, 0, 0, bytes(rear().last));
  return copy;
}

void GuardedBuffer::upload(const cl::Buffer& target, std::string_view scalars) const {
  toolkit_.context().queue.enqueueWriteBuffer(target, CL_TRUE, bytes(front_), scalars.size(),
                                              scalars.data());
}

std::string GuardedBuffer::download(const cl::Buffer& source, Range scalars) const {
  std::string content(bytes(scalars.last - scalars.first), '\0');
  toolkit_.context().queue.enqueueReadBuffer(source, CL_TRUE, bytes(front_ + scalars.first),
                                             content.size(), content.data());
  return content;
}

}  // namespace ndtune::worker

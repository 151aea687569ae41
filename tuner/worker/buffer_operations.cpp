#include "tuner/worker/buffer_operations.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "embedded/buffer_operations.h"

namespace ndtune::worker {
namespace {

constexpr std::size_t kSlots = 512;  // three for each argument that a manifest can have
using Entry = std::array<cl_uint, 4>;

// Flags in a type's code, and of a comparison. buffer_operations.cl defines the same.
constexpr int kSignedType = 16;
constexpr int kRealType = 32;
constexpr cl_uint kSkipPadding = 1;
constexpr cl_uint kJudgeEvery = 2;

/// A group size that keeps any GPU's memory busy.
constexpr std::size_t kOperationsGroup = 256;
/// Enough groups for a compute unit to hide the latency of memory.
constexpr std::size_t kGroupsPerUnit = 8;

// The ballast is the buffer that is read to evict the caches. GPU drivers understate their cache
// (4 MiB for a 50 MB L2), and virtual CPUs overstate their share of it.
constexpr std::int64_t kLeastGpuBallast = std::int64_t{128} << 20;
constexpr std::int64_t kLeastCpuBallast = std::int64_t{8} << 20;
constexpr std::int64_t kMostCpuBallast = std::int64_t{64} << 20;
/// It takes at most this fraction of the device's memory, which the kernel's buffers need.
constexpr std::int64_t kMemoryPerBallast = 16;
constexpr std::int64_t kPageBytes = 4096;

cl_uint type_code(ElementType type) {
  const int kind = type.kind == ElementType::Kind::signed_integer ? kSignedType : 0;
  return static_cast<cl_uint>(type.scalar_bytes + (type.is_real() ? kRealType : kind));
}

cl_float4 pack(const Bounds& bounds) {
  return {{static_cast<float>(bounds.rel), static_cast<float>(bounds.abs),
           bounds.equal_nan ? 1.0F : 0.0F, 0}};
}

std::int64_t ballast_for(const Context& context) {
  const auto claimed =
      static_cast<std::int64_t>(context.handle.getInfo<CL_DEVICE_GLOBAL_MEM_CACHE_SIZE>());
  const std::int64_t wanted = context.device.is_cpu()
                                  ? std::clamp(claimed, kLeastCpuBallast, kMostCpuBallast)
                                  : std::max(2 * claimed, kLeastGpuBallast);
  const DeviceLimits& limits = context.device.limits;
  return std::min({wanted, limits.memory_bytes / kMemoryPerBallast, limits.buffer_bytes}) /
         kPageBytes * kPageBytes;
}

}  // namespace

int common_width(const Manifest& manifest) {
  std::set<int> widths;
  for (const BufferArg* arg : args_of<BufferArg>(manifest.args)) {
    widths.insert(arg->type.scalar_bytes);
  }
  return widths.size() == 1 ? *widths.begin() : 0;
}

BufferOperations::BufferOperations(const Context& context, const ProgramCache& cache, int width)
    : context_(context),
      report_(context.context, CL_MEM_READ_WRITE, kSlots * sizeof(Entry)),
      ballast_bytes_(ballast_for(context)) {
  const bool cpu = context.device.is_cpu();
  cl::Program program;
  try {
    program = cache.build(std::string(embedded::buffer_operations().front().content),
                          fmt::format("-DWIDTH={}{}", width, cpu ? " -DCONTIGUOUS" : ""));
  } catch (const TrialFailure& failure) {
    throw std::runtime_error(std::string("the driver cannot build ndtune's own kernels: ") +
                             failure.what());
  }
  kernel_ = cl::Kernel(program, "operations");
  if (!cpu) {
    group_ = std::min<std::size_t>(
        kOperationsGroup, kernel_.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(context.handle));
  }
}

/// The arguments of the kernel in buffer_operations.cl.
struct BufferOperations::Call {
  enum Operation : std::uint8_t { fill, compare, poison, evict };
  Operation operation;
  cl::Buffer out;
  std::array<cl::Buffer, 3> in = {};
  Range range;
  ElementType type = {};
  cl_ulong4 numbers = {};
  cl_float4 reals = {};
};

void BufferOperations::launch(const Call& call) {
  cl_uint index = 0;
  const auto set = [&](const auto&... args) { (kernel_.setArg(index++, args), ...); };
  set(cl_uint{call.operation}, call.out, call.in[0], call.in[1], call.in[2], call.range.first,
      call.range.last, type_code(call.type), call.numbers, call.reals);
  const auto groups =
      static_cast<std::size_t>(std::max<std::int64_t>(context_.device.compute_units, 1)) *
      kGroupsPerUnit;
  context_.queue.enqueueNDRangeKernel(kernel_, cl::NullRange, groups * group_, group_);
}

void BufferOperations::warm_up() {
  fill(report_, {}, {}, {});
  context_.queue.finish();
}

void BufferOperations::fill(const cl::Buffer& buffer, Range range, ElementType type,
                            const Pattern& pattern) {
  launch({.operation = Call::fill,
          .out = buffer,
          .range = range,
          .type = type,
          .numbers = {{pattern.kind, pattern.seed, pattern.low, pattern.span}},
          .reals = {{pattern.ends[0], pattern.ends[1]}}});
}

BufferOperations::Slot BufferOperations::compare(const cl::Buffer& got, const cl::Buffer& wanted,
                                                 Range range, ElementType type,
                                                 const std::optional<Bounds>& bounds) {
  if (next_slot_ == 0)
    context_.queue.enqueueFillBuffer(report_, cl_uint{0}, 0, kSlots * sizeof(Entry));
  // Comparing a buffer with itself finds its NaNs.
  const cl_uint flags =
      (bounds && type.width == 3 ? kSkipPadding : 0U) | (got() == wanted() ? kJudgeEvery : 0U);
  if (!bounds) type.kind = ElementType::Kind::unsigned_integer;
  launch({Call::compare,
          report_,
          {got, wanted},
          range,
          type,
          {{flags, next_slot_}},
          pack(bounds.value_or(Bounds{}))});
  return next_slot_++;
}

std::vector<Difference> BufferOperations::differences() {
  std::vector<Entry> entries(std::exchange(next_slot_, 0));
  if (entries.empty()) return {};
  context_.queue.enqueueReadBuffer(report_, CL_TRUE, 0, entries.size() * sizeof(Entry),
                                   entries.data());
  std::vector<Difference> result;
  result.reserve(entries.size());
  for (const Entry& entry : entries) result.push_back({entry[0], ~entry[1], entry[2]});
  return result;
}

void BufferOperations::poison(const cl::Buffer& initial, const cl::Buffer& original,
                              const cl::Buffer& probe, const cl::Buffer& wanted, Range range,
                              ElementType type, const Bounds& bounds) {
  launch({Call::poison, initial, {original, probe, wanted}, range, type, {}, pack(bounds)});
}

void BufferOperations::evict(std::int64_t bytes) {
  if (bytes > 2 * ballast_bytes_) return;
  if (ballast_() == nullptr) {
    ballast_ =
        cl::Buffer(context_.context, CL_MEM_READ_WRITE, static_cast<std::size_t>(ballast_bytes_));
    // Pages that were never written may all be one shared page, which would evict nothing.
    context_.queue.enqueueFillBuffer(ballast_, ~cl_ulong{0}, 0,
                                     static_cast<std::size_t>(ballast_bytes_));
  }
  launch({.operation = Call::evict, .out = ballast_, .range = {0, ballast_bytes_ / 4}});
}

}  // namespace ndtune::worker

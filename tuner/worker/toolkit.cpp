#include "tuner/worker/toolkit.h"

#include <algorithm>

#include "embedded/toolkit.h"

namespace ndtune::worker {
namespace {

constexpr std::size_t kSlots = 512;  // three for each argument that a manifest can have
using Entry = std::array<cl_uint, 4>;

cl_uint type_code(ElementType type) {
  const int kind = type.kind == ElementType::Kind::signed_integer ? 16 : 0;
  return static_cast<cl_uint>(type.scalar_bytes + (type.is_real() ? 32 : kind));
}

cl_float4 pack(const Bounds& bounds) {
  return {{static_cast<float>(bounds.rel), static_cast<float>(bounds.abs),
           bounds.equal_nan ? 1.0F : 0.0F, 0}};
}

/// GPU drivers understate the cache (4 MiB for a 50 MB L2), and virtual CPUs overstate their share.
std::int64_t ballast_for(const Context& context) {
  constexpr std::int64_t kMiB = 1 << 20;
  const auto claimed =
      static_cast<std::int64_t>(context.handle.getInfo<CL_DEVICE_GLOBAL_MEM_CACHE_SIZE>());
  const std::int64_t wanted = context.device.is_cpu() ? std::clamp(claimed, 8 * kMiB, 64 * kMiB)
                                                      : std::max(2 * claimed, 128 * kMiB);
  return std::min(wanted, context.device.limits.memory_bytes / 16) / 4096 * 4096;
}

}  // namespace

Toolkit::Toolkit(const Context& context, const Compiler& compiler)
    : context_(context),
      report_(context.context, CL_MEM_READ_WRITE, kSlots * sizeof(Entry)),
      ballast_bytes_(ballast_for(context)) {
  const bool cpu = context.device.is_cpu();
  cl::Program program;
  try {
    program =
        compiler.build(std::string(embedded::toolkit().front().content), cpu ? "-DCONTIGUOUS" : "");
  } catch (const TrialFailure& failure) {
    throw std::runtime_error(std::string("the driver cannot build ndtune's own kernels: ") +
                             failure.what());
  }
  fill_ = cl::Kernel(program, "fill");
  compare_ = cl::Kernel(program, "compare");
  poison_ = cl::Kernel(program, "poison");
  evict_ = cl::Kernel(program, "evict");
  group_ = cpu ? 1 : 256;
  for (const cl::Kernel& kernel : {fill_, compare_, poison_, evict_}) {
    group_ = std::min(group_, kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(context.handle));
  }
}

template <typename... Args>
void Toolkit::launch(cl::Kernel& kernel, const Args&... args) {
  cl_uint index = 0;
  (kernel.setArg(index++, args), ...);
  const auto groups =
      static_cast<std::size_t>(std::max<std::int64_t>(context_.device.compute_units, 1)) * 8;
  context_.queue.enqueueNDRangeKernel(kernel, cl::NullRange, groups * group_, group_);
}

void Toolkit::warm_up() {
  fill(report_, {}, {}, {});
  compare(report_, report_, {}, {}, std::nullopt);
  poison(report_, report_, report_, report_, {}, {}, {});
  differences();
}

void Toolkit::fill(const cl::Buffer& buffer, Range range, ElementType type,
                   const Pattern& pattern) {
  launch(fill_, buffer, range.first, range.last, type_code(type), cl_uint{pattern.kind},
         pattern.seed, pattern.low, pattern.span, cl_float2{{pattern.ends[0], pattern.ends[1]}});
}

Toolkit::Slot Toolkit::compare(const cl::Buffer& got, const cl::Buffer& wanted, Range range,
                               ElementType type, const std::optional<Bounds>& bounds) {
  if (next_slot_ == 0)
    context_.queue.enqueueFillBuffer(report_, cl_uint{0}, 0, kSlots * sizeof(Entry));
  // Comparing a buffer with itself finds its NaNs.
  const cl_uint flags = (bounds && type.width == 3 ? 1U : 0U) | (got() == wanted() ? 2U : 0U);
  if (!bounds) type.kind = ElementType::Kind::unsigned_integer;
  launch(compare_, got, wanted, range.first, range.last, type_code(type),
         pack(bounds.value_or(Bounds{})), flags, report_, static_cast<cl_uint>(next_slot_));
  return next_slot_++;
}

std::vector<Difference> Toolkit::differences() {
  std::vector<Entry> entries(std::exchange(next_slot_, 0));
  if (entries.empty()) return {};
  context_.queue.enqueueReadBuffer(report_, CL_TRUE, 0, entries.size() * sizeof(Entry),
                                   entries.data());
  std::vector<Difference> result;
  result.reserve(entries.size());
  for (const Entry& entry : entries) result.push_back({entry[0], ~entry[1], entry[2]});
  return result;
}

void Toolkit::poison(const cl::Buffer& initial, const cl::Buffer& original, const cl::Buffer& probe,
                     const cl::Buffer& wanted, Range range, ElementType type,
                     const Bounds& bounds) {
  launch(poison_, initial, original, probe, wanted, range.first, range.last, type_code(type),
         pack(bounds));
}

void Toolkit::evict(std::int64_t bytes) {
  if (bytes > 2 * ballast_bytes_) return;
  if (ballast_() == nullptr) {
    ballast_ =
        cl::Buffer(context_.context, CL_MEM_READ_WRITE, static_cast<std::size_t>(ballast_bytes_));
    // Pages that were never written may all be one shared page, which would evict nothing.
    context_.queue.enqueueFillBuffer(ballast_, ~cl_ulong{0}, 0,
                                     static_cast<std::size_t>(ballast_bytes_));
  }
  launch(evict_, ballast_, ballast_bytes_ / 4);
}

}  // namespace ndtune::worker

#pragma once

#include <array>
#include <vector>

#include "tuner/model/manifest.h"
#include "tuner/worker/program_cache.h"

namespace ndtune::worker {

/// The scalars [first, last) of a buffer.
struct Range {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

/// What `BufferOperations::fill` writes; see buffer_operations.cl.
struct Pattern {
  enum Kind : std::uint8_t { constant, iota, uniform, sign };
  Kind kind = constant;
  std::uint32_t seed = 0;
  std::uint64_t low = 0;
  std::uint64_t span = 0;
  std::array<float, 2> ends{};
};

/// Values are close if |got - wanted| <= abs + rel * |wanted|.
struct Bounds {
  double rel = 0;
  double abs = 0;
  bool equal_nan = false;
};

/// The scalars of a range that differ, counted from its start.
struct Difference {
  std::int64_t count = 0;
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
};

/// The size in bytes that the scalars of all buffers have, or 0 if they differ. The buffer
/// operations compile and run faster when they are built for one size.
int common_width(const Manifest& manifest);

/// Fills, compares and poisons buffers on the device, with the kernel in buffer_operations.cl.
/// Buffers must be a multiple of `kBlockBytes` long.
class BufferOperations {
 public:
  static constexpr std::int64_t kBlockBytes = 64;
  using Slot = std::size_t;

  /// `width` is from `common_width`.
  BufferOperations(const Context& context, const ProgramCache& cache, int width);

  /// Launches the kernel once, since some drivers only compile it then.
  void warm_up();

  void fill(const cl::Buffer& buffer, Range range, ElementType type, const Pattern& pattern);
  /// Without `bounds`, compares bits. The slot indexes the next `differences()`.
  Slot compare(const cl::Buffer& got, const cl::Buffer& wanted, Range range, ElementType type,
               const std::optional<Bounds>& bounds);
  /// Waits for the comparisons enqueued since the last call.
  std::vector<Difference> differences();
  /// Makes `initial` differ from `wanted` where `probe` is close to that, and elsewhere gives it
  /// the values of `original`.
  void poison(const cl::Buffer& initial, const cl::Buffer& original, const cl::Buffer& probe,
              const cl::Buffer& wanted, Range range, ElementType type, const Bounds& bounds);
  /// Pushes a working set of `bytes` out of the device's caches, unless it is too large to stay
  /// there.
  void evict(std::int64_t bytes);

  [[nodiscard]] const Context& context() const { return context_; }

 private:
  struct Call;
  void launch(const Call& call);

  const Context& context_;
  cl::Kernel kernel_;
  cl::Buffer report_;
  cl::Buffer ballast_;
  std::int64_t ballast_bytes_;
  std::size_t group_ = 1;
  Slot next_slot_ = 0;
};

}  // namespace ndtune::worker

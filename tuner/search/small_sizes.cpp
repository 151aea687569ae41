#include "tuner/search/small_sizes.h"

#include <algorithm>
#include <bit>

#include "tuner/model/groups.h"

namespace ndtune {
namespace {

/// By the number of dimensions, the lengths from which to start and at which to stop growing.
constexpr std::array<std::int64_t, 3> kFirstLength{64, 16, 8};
constexpr std::array<std::int64_t, 3> kLastLength{16384, 32, 16};
/// For a variable that sets no global size, such as the length of an inner loop.
constexpr std::int64_t kInnerLength = 32;

bool has_two_groups(const Plan& plan, const Plan& tuned) {
  const Launch& launch = plan.launches.front();
  for (std::size_t d = 0; launch.local && d < launch.dimensions; ++d) {
    if (launch.global[d] < std::min(2 * (*launch.local)[d], tuned.launches.front().global[d]))
      return false;
  }
  // Where the global size is fixed, the items of both must still have data.
  const std::int64_t items = launch.local ? 2 * volume(*launch.local) : 0;
  return std::ranges::max(plan.counts) >= std::min(items, std::ranges::max(tuned.counts));
}

}  // namespace

Size small_size(const Manifest& manifest, const DeviceLimits& limits, const Size& tuned,
                const std::vector<Config>& configs) {
  const std::size_t rank = manifest.dimensions() - 1;
  // The least length of each variable that gives two groups' items some work; 0 for an inner one.
  Size least(tuned.size());
  for (const Config& config : configs) {
    const auto plan = plan_launch(manifest, limits, tuned, config);
    if (!plan) return tuned;
    const Extent local = manifest.groups.any()
                             ? plan->launches.front().local.value_or(Extent{1, 1, 1})
                             : Extent{1, 1, 1};
    for (std::size_t d = 0; d <= rank; ++d) {
      const auto two =
          static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * local[d])));
      for (std::size_t i = 0; i < least.size(); ++i) {
        if ((manifest.stages.front().global[d].uses() >> i & 1) != 0)
          least[i] = std::max(least[i], two);
      }
    }
  }
  const bool fixed_launch = std::ranges::max(least) == 0;
  for (std::int64_t length = kFirstLength[rank]; length < std::ranges::max(tuned) / 2;
       length *= 2) {
    Size size = tuned;
    for (std::size_t i = 0; i < size.size(); ++i) {
      const bool inner = least[i] == 0 && !fixed_launch && length <= kLastLength[rank];
      const std::int64_t modulus = inner ? kInnerLength : std::max(length, least[i]);
      // A macro that sets no global size may shape the code, as a radius does.
      const bool fixed = manifest.is_macro(i) && least[i] == 0;
      if (!fixed && size[i] >= 2 * modulus) size[i] = modulus + size[i] % modulus;
    }
    if (std::ranges::all_of(configs, [&](const Config& config) {
          const auto plan = plan_launch(manifest, limits, size, config);
          const auto whole = plan_launch(manifest, limits, tuned, config);
          return plan && whole &&
                 (!manifest.groups.any() || length >= kLastLength[rank] ||
                  has_two_groups(*plan, *whole));
        }))
      return size;
  }
  return tuned;
}

std::optional<Size> ragged_size(const Manifest& manifest, const DeviceLimits& limits,
                                const Size& size, const Config& config) {
  Size ragged = size;
  for (std::size_t i = 0; i < size.size(); ++i) {
    Size moved = ragged;
    moved[i] -= 3;
    if (!manifest.is_macro(i) && moved[i] > 3 && plan_launch(manifest, limits, moved, config))
      ragged = moved;
  }
  return ragged == size ? std::nullopt : std::optional(ragged);
}

std::optional<Size> shrunk_size(const Manifest& manifest, const DeviceLimits& limits,
                                const Size& tuned, const Config& config, double fraction) {
  const auto whole = plan_launch(manifest, limits, tuned, config);
  Size size = tuned;
  while (whole) {
    std::int64_t largest = 0;
    for (std::size_t i = 0; i < size.size(); ++i)
      largest = std::max(largest, manifest.is_macro(i) ? 0 : size[i]);
    if (largest < 2) break;
    for (std::size_t i = 0; i < size.size(); ++i) {
      if (!manifest.is_macro(i) && size[i] == largest) size[i] /= 2;
    }
    const auto plan = plan_launch(manifest, limits, size, config);
    if (plan && static_cast<double>(plan->buffer_bytes) <=
                    1.01 * fraction * static_cast<double>(whole->buffer_bytes))
      return size;
  }
  return std::nullopt;
}

}  // namespace ndtune

#include "tuner/search/awkward_sizes.h"

#include <algorithm>
#include <functional>

#include "tuner/model/default_launch.h"

namespace ndtune {
namespace {

using Legal = std::function<bool(const Size&)>;

/// Each variable gets another value, which shows up swapped dimensions. A variable that is small
/// already, such as a radius, does not grow.
std::vector<Size> targets_for(const Size& tuned) {
  constexpr std::array<std::int64_t, 3> kTiny{7, 5, 3};
  constexpr std::array<std::int64_t, 3> kPrimes{67, 37, 19};
  std::vector<Size> targets(5);
  for (std::size_t i = 0; i < tuned.size(); ++i) {
    const std::int64_t step = i % 2 == 0 ? 1 : -1;
    targets[0].push_back(1);
    targets[1].push_back(std::min(kTiny[i % 3], tuned[i]));
    targets[2].push_back(std::min(tuned.size() == 1 ? 4099 : kPrimes[i % 3], tuned[i]));
    targets[3].push_back(std::max<std::int64_t>(tuned[i] / 2 - step, 1));
    targets[4].push_back(std::max<std::int64_t>(std::min(tuned[i], INT64_MAX / 4) + step, 1));
  }
  return targets;
}

/// Moves the variables [first, last) of `size` together, to the first legal value from `target` on.
void move_up(Size& size, std::size_t first, std::size_t last, std::int64_t target,
             const Legal& legal) {
  Size moved = size;
  for (std::int64_t value = target; value <= target + std::min<std::int64_t>(size[first], 1 << 16);
       ++value) {
    for (std::size_t i = first; i < last; ++i) moved[i] = value;
    if (!legal(moved)) continue;
    size = moved;
    return;
  }
}

}  // namespace

std::vector<std::pair<Size, Config>> awkward_sizes(const Manifest& manifest,
                                                   const DeviceLimits& limits, const Size& tuned,
                                                   const Config& config, const Config& reference) {
  int searches_left = 0;  // a search for a group that fails tries every local size
  Config baseline;
  const Legal legal = [&](const Size& size) {
    for (std::size_t i = 0; i < size.size(); ++i) {
      if (manifest.is_macro(i) && size[i] != tuned[i]) return false;
    }
    if (!plan_launch(manifest, limits, size, config)) return false;
    std::optional<Config> found = reference;
    if (!plan_launch(manifest, limits, size, reference)) {
      if (manifest.group_matters() || searches_left-- <= 0) return false;
      found = adapt_config(manifest, limits, size, reference);
    }
    baseline = found.value_or(baseline);
    return found.has_value();
  };
  std::vector<std::pair<Size, Config>> sizes;
  for (const Size& target : targets_for(tuned)) {
    Size size = tuned;
    searches_left = 32;
    for (std::size_t i = 0; i < size.size(); ++i) move_up(size, i, i + 1, target[i], legal);
    // A constraint such as nx == ny lets no variable move alone.
    if (size == tuned && size.size() > 1) move_up(size, 0, size.size(), target[0], legal);
    if (size != tuned && std::ranges::count(sizes, size, &std::pair<Size, Config>::first) == 0)
      sizes.emplace_back(size, baseline);
  }
  return sizes;
}

}  // namespace ndtune

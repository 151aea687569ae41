#include "tuner/model/groups.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tuner/model/launch.h"

namespace ndtune {
namespace {

bool is_power_of_two(std::int64_t value) {
  return std::has_single_bit(static_cast<std::uint64_t>(value));
}

/// Registration adds bounds of this form for fixed arrays, and they are no word of the user's.
bool is_array_bound(const Expression& constraint) {
  const std::string& text = constraint.text();
  return text.starts_with('l') && text.find(" <= (") == 2 && text.ends_with(')');
}

/// As `lx == 96` and `lx % 32 == 0` do for 96, and `lx <= 96` does not.
bool is_singled_out(const Manifest& manifest, const Size& size, const Config& config,
                    const Extent& local, std::size_t d) {
  Bindings bindings = bind_variables(manifest, size, config.params);
  std::ranges::copy(local, &bindings[manifest.local_slot(0)]);
  return std::ranges::all_of(std::array{-1, 1}, [&](int step) {
    bindings[manifest.local_slot(d)] = local[d] + step;
    return std::ranges::any_of(manifest.constraints, [&](const Expression& constraint) {
      return (constraint.uses() >> manifest.local_slot(d) & 1) != 0 && !constraint.holds(bindings);
    });
  });
}

}  // namespace

Extent common_group(std::size_t dimensions) {
  constexpr std::array<Extent, 3> kGuesses{{{64, 1, 1}, {16, 4, 1}, {16, 2, 2}}};
  return kGuesses[dimensions - 1];
}

Extent likeliest_group(const Manifest& manifest) {
  if (!manifest.groups.likely.empty()) return manifest.groups.likely.front();
  // A guessed scalar may really be a count that needs an item each, and this covers most of those.
  if (manifest.group_matters() && manifest.guessed.scalar)
    return manifest.dimensions() == 1 ? Extent{256, 1, 1} : Extent{16, 16, 1};
  return common_group(manifest.dimensions());
}

double distance(const Extent& group, const Extent& target) {
  const auto steps = [](std::int64_t from, std::int64_t to) {
    return std::log2(static_cast<double>(to) / static_cast<double>(from));
  };
  const double growth = steps(volume(target), volume(group));
  double score = 2 * std::abs(growth) - growth / 64;
  for (std::size_t d = 0; d < 3; ++d) {
    score += std::abs(steps(target[d], group[d])) / 4;
    if (!is_power_of_two(group[d]) && group[d] != target[d]) score += 32;
  }
  return score;
}

bool constrains_group(const Manifest& manifest) {
  return std::ranges::any_of(manifest.constraints, [&](const Expression& constraint) {
    return (constraint.uses() >> manifest.local_slot(0) & 7) != 0 && !is_array_bound(constraint);
  });
}

bool is_usual_group(const Manifest& manifest, const Size& size, const Config& config) {
  if (!manifest.group_matters()) return true;
  if (!config.local) return false;
  if (config.local == manifest.reference.local) return true;
  const Extent& local = *config.local;
  const GroupUse& use = manifest.groups;
  if (!use.likely.empty() && local == use.likely.front()) return true;
  for (std::size_t d = 0; d < 3; ++d) {
    if (!is_power_of_two(local[d]) && !is_singled_out(manifest, size, config, local, d))
      return false;
    if (use.bounded && local[d] > use.likely.front()[d] && !manifest.reference.local &&
        !constrains_group(manifest))
      return false;
  }
  return true;
}

std::vector<Extent> plausible_groups(const Manifest& manifest, const DeviceLimits& limits,
                                     const Extent& target) {
  std::vector<Extent> groups;
  const auto most = [&](std::size_t d) {
    return d < manifest.dimensions() ? std::min(limits.local_size[d], kLargestGroup) : 1;
  };
  for (std::int64_t z = 1; z <= most(2); z *= 2) {
    for (std::int64_t y = 1; y <= most(1); y *= 2) {
      for (std::int64_t x = 1; x <= most(0) && x * y * z <= limits.group_size; x *= 2)
        groups.push_back({x, y, z});
    }
  }
  std::vector<Extent> first = manifest.groups.likely;
  if (first.empty() || first.front() != target) first = {target};
  std::erase_if(groups, [&](const Extent& group) { return std::ranges::count(first, group) > 0; });
  std::ranges::stable_sort(groups, {}, [&](const Extent& g) { return distance(g, target); });
  groups.insert(groups.begin(), first.begin(), first.end());
  return groups;
}

}  // namespace ndtune

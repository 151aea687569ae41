#include "tuner/search/variant_space.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "tuner/model/groups.h"
#include "tuner/search/local_sizes.h"

namespace ndtune {
namespace {

constexpr std::array<std::int64_t, 4> kFactors{2, 4, 8, 16};

Coordinates coordinates_for(const Manifest& manifest, const std::vector<std::int64_t>& params,
                            bool overlap) {
  const auto dimensions = static_cast<std::ptrdiff_t>(manifest.dimensions());
  const bool searched = manifest.searches_local();
  const auto config = [=](const Point& point) {
    const auto flag = point.begin() + dimensions;
    Config made{params, std::nullopt, Rewrite{.contiguous = *flag != 0}};
    std::copy(point.begin(), flag, made.rewrite->items.begin());
    made.rewrite->overlap = overlap && volume(made.rewrite->items) > 1;
    if (searched) std::copy(flag + 1, point.end(), made.local.emplace(Extent{1, 1, 1}).begin());
    return made;
  };
  const auto point = [=](const Config& given) -> std::optional<Point> {
    if (!given.rewrite || given.params != params) return std::nullopt;
    Point made(given.rewrite->items.begin(), given.rewrite->items.begin() + dimensions);
    made.push_back(given.rewrite->contiguous ? 1 : 0);
    if (given.local) std::copy_n(given.local->begin(), dimensions, std::back_inserter(made));
    return made;
  };
  return {config, point};
}

/// One dimension at a time. Without a factor, a variant only guards the tail.
std::vector<Rewrite> rewrites_for(const Stage& stage, const Extent& work) {
  std::vector<Rewrite> rewrites;
  if (!stage.guarded) rewrites.emplace_back();
  for (std::size_t d = 0; d < stage.global.size(); ++d) {
    for (const std::int64_t factor : kFactors) {
      for (const bool contiguous : {false, true}) {
        if (factor <= work[d]) rewrites.emplace_back(Extent{1, 1, 1}, contiguous).items[d] = factor;
      }
    }
  }
  return rewrites;
}

/// Any group fits a rewritten source, so only well-shaped ones are tried, if there are any.
std::vector<std::optional<Extent>> locals_for(Manifest manifest, const DeviceLimits& limits,
                                              const Size& size, const Extent& work) {
  constexpr std::size_t kMostOdd = 64;
  if (!manifest.searches_local()) return {std::nullopt};
  manifest.stages.front().guarded = true;
  const std::vector<Extent> legal = local_sizes(manifest, limits, size, true);
  std::vector<std::optional<Extent>> locals;
  std::ranges::copy_if(legal, std::back_inserter(locals), [&](const Extent& local) {
    return std::has_single_bit(static_cast<std::uint64_t>(volume(local))) && volume(local) >= 32 &&
           local[0] >= std::min<std::int64_t>(work[0], 4) &&
           local[0] < 2 * std::max<std::int64_t>(work[0], 32) && local[1] < 2 * work[1] &&
           local[2] < 2 * work[2] && local[1] * local[2] <= 64;
  });
  if (locals.empty())
    std::copy_n(legal.begin(), std::min(legal.size(), kMostOdd), std::back_inserter(locals));
  return locals;
}

}  // namespace

// The test that overlapping needs would keep a CPU from running items as vector lanes.
VariantSpace::VariantSpace(const Manifest& manifest, const Device& device, const Size& size,
                           const std::vector<std::int64_t>& params)
    : coordinates(coordinates_for(manifest, params, !device.is_cpu())) {
  const DeviceLimits& limits = device.limits;
  const Stage& stage = manifest.stages.front();
  const Bindings bindings = bind_variables(manifest, size, params);
  Extent work{1, 1, 1};
  for (std::size_t d = 0; d < stage.global.size(); ++d)
    work[d] = stage.global[d].evaluate(bindings).value_or(1);
  rewrites_ = rewrites_for(stage, work);

  const auto plan_of = [&manifest, limits, size, config = coordinates.config](const Point& point) {
    return plan_launch(manifest, limits, size, config(point));
  };
  const std::vector<std::optional<Extent>> locals = locals_for(manifest, limits, size, work);
  for (const Rewrite& rewrite : rewrites_) {
    for (const std::optional<Extent>& local : locals) {
      auto point = coordinates.point({params, local, rewrite});
      if (point && plan_of(*point)) space.points.push_back(std::move(*point));
    }
  }
  for (std::size_t axis = 0; !space.points.empty() && axis < space.points[0].size(); ++axis) {
    std::set<std::int64_t> values;
    for (const Point& point : space.points) values.insert(point[axis]);
    space.axes.push_back({{values.begin(), values.end()}, axis <= stage.global.size()});
  }
  space.describe = [plan_of](const Point& point) { return describe_geometry(plan_of(point)); };
}

Prior VariantSpace::guess_from(const std::vector<Trial>& own) const {
  const std::set<Point> points(space.points.begin(), space.points.end());
  Prior prior;
  for (const Trial& trial : own) {
    if (!trial.ok() || trial.config.rewrite) continue;
    for (const Rewrite& rewrite : rewrites_) {
      // The middle of the factors says most about the others, so it goes first.
      const double distance = std::abs(std::log2(static_cast<double>(volume(rewrite.items))) - 2.4);
      auto point = coordinates.point({trial.config.params, trial.config.local, rewrite});
      if (point && points.contains(*point))
        prior.emplace_back(std::move(*point), trial.time_us * (1 + 0.03 * distance));
    }
  }
  return prior;
}

}  // namespace ndtune

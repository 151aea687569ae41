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

// A well-shaped group has a power of two of items, and is not much longer than the work.
constexpr std::int64_t kWarpItems = 32;  ///< it has at least this many
constexpr std::int64_t kShortestRow = 4;
constexpr std::int64_t kMostGroupRows = 64;
/// How many groups are tried where none is well-shaped.
constexpr std::size_t kMostOddGroups = 64;

/// With no earlier search, factors are guessed to be slower by this share for each doubling that
/// lies between them and the middle one. That one says most about the others, so it goes first.
constexpr double kPenaltyPerDoubling = 0.03;
constexpr double kMiddleFactorLog2 = 2.4;

Coordinates coordinates_for(const Manifest& manifest, const std::vector<std::int64_t>& params,
                            SourceId source, bool overlap) {
  const auto dimensions = static_cast<std::ptrdiff_t>(manifest.dimensions());
  const bool searched = manifest.searches_local();
  const auto config = [=](const Point& point) {
    const auto flag = point.begin() + dimensions;
    Config made{params, std::nullopt, Variant{.source = source, .contiguous = *flag != 0}};
    std::copy(point.begin(), flag, made.variant.items.begin());
    made.variant.overlap = overlap && volume(made.variant.items) > 1;
    if (searched) std::copy(flag + 1, point.end(), made.local.emplace(Extent{1, 1, 1}).begin());
    return made;
  };
  const auto point = [=](const Config& given) -> std::optional<Point> {
    if (given.is_own_source() || given.params != params) return std::nullopt;
    Point made(given.variant.items.begin(), given.variant.items.begin() + dimensions);
    made.push_back(given.variant.contiguous ? 1 : 0);
    if (given.local) std::copy_n(given.local->begin(), dimensions, std::back_inserter(made));
    return made;
  };
  return {config, point};
}

/// One dimension at a time. Without a factor, a variant only guards the tail.
std::vector<Variant> variants_for(SourceId source, const Stage& stage, const Extent& work) {
  std::vector<Variant> variants;
  if (!stage.guarded) variants.push_back({.source = source});
  for (std::size_t d = 0; d < stage.global.size(); ++d) {
    for (const std::int64_t factor : kFactors) {
      for (const bool contiguous : {false, true}) {
        if (factor > work[d]) continue;
        variants.push_back({.source = source, .contiguous = contiguous});
        variants.back().items[d] = factor;
      }
    }
  }
  return variants;
}

/// Any group fits generated code, so only well-shaped ones are tried, if there are any.
std::vector<std::optional<Extent>> locals_for(Manifest manifest, const DeviceLimits& limits,
                                              const Size& size, const Extent& work) {
  if (!manifest.searches_local()) return {std::nullopt};
  manifest.stages.front().guarded = true;
  const std::vector<Extent> legal = local_sizes(manifest, limits, size, true);
  std::vector<std::optional<Extent>> locals;
  std::ranges::copy_if(legal, std::back_inserter(locals), [&](const Extent& local) {
    return std::has_single_bit(static_cast<std::uint64_t>(volume(local))) &&
           volume(local) >= kWarpItems &&
           local[0] >= std::min<std::int64_t>(work[0], kShortestRow) &&
           local[0] < 2 * std::max<std::int64_t>(work[0], kWarpItems) && local[1] < 2 * work[1] &&
           local[2] < 2 * work[2] && local[1] * local[2] <= kMostGroupRows;
  });
  if (locals.empty())
    std::copy_n(legal.begin(), std::min(legal.size(), kMostOddGroups), std::back_inserter(locals));
  return locals;
}

}  // namespace

// The test that overlapping needs would keep a CPU from running items as vector lanes.
VariantSpace::VariantSpace(const Manifest& manifest, const Device& device, const Size& size,
                           const std::vector<std::int64_t>& params, SourceId source)
    : coordinates(coordinates_for(manifest, params, source, !device.is_cpu())) {
  const DeviceLimits& limits = device.limits;
  const Stage& stage = manifest.stages.front();
  const Bindings bindings = bind_variables(manifest, size, params);
  Extent work{1, 1, 1};
  for (std::size_t d = 0; d < stage.global.size(); ++d)
    work[d] = stage.global[d].evaluate(bindings).value_or(1);
  variants_ = variants_for(source, stage, work);

  const auto plan_of = [&manifest, limits, size, config = coordinates.config](const Point& point) {
    return plan_launch(manifest, limits, size, config(point));
  };
  const std::vector<std::optional<Extent>> locals = locals_for(manifest, limits, size, work);
  for (const Variant& variant : variants_) {
    for (const std::optional<Extent>& local : locals) {
      auto point = coordinates.point({params, local, variant});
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
    if (!trial.ok() || !trial.config.is_own_source()) continue;
    for (const Variant& variant : variants_) {
      const double distance =
          std::abs(std::log2(static_cast<double>(volume(variant.items))) - kMiddleFactorLog2);
      auto point = coordinates.point({trial.config.params, trial.config.local, variant});
      if (point && points.contains(*point))
        prior.emplace_back(std::move(*point), trial.time_us * (1 + kPenaltyPerDoubling * distance));
    }
  }
  return prior;
}

}  // namespace ndtune

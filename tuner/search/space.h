#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "tuner/model/shard.h"

namespace ndtune {

/// A value for each axis.
using Point = std::vector<std::int64_t>;

struct Axis {
  std::vector<std::int64_t> values;  ///< ascending
  bool rebuilds = true;              ///< changing it needs another program
};

/// What a search chooses from. It knows nothing of kernels, so recorded spaces fit too.
struct Space {
  std::vector<Axis> axes;
  std::vector<Point> points;  ///< all of them, or a sample
  /// Set if `points` is only a sample.
  std::function<bool(const Point&)> contains = {};
  /// Optional: numbers that help to predict a point's speed, beside the values of its axes.
  std::function<std::vector<double>(const Point&)> describe = {};
};

/// Programs stay whole where there are enough of them, so that no two shards build the same one.
Space shard_of(Space space, Shard shard);

}  // namespace ndtune

#include <algorithm>
#include <set>

#include "tuner/search/strategy.h"

namespace ndtune {

Space shard_of(Space space, Shard shard) {
  if (shard.count == 1) return space;
  std::set<Point> programs;
  for (const Point& point : space.points) programs.insert(program_of(point, space.axes));
  const bool by_program = std::ssize(programs) >= 8 * shard.count;
  // A hash, because a sampled space meets points that no list holds.
  const auto belongs = [=, axes = space.axes](const Point& point) {
    std::uint64_t hash = 0;
    for (const std::int64_t value : by_program ? program_of(point, axes) : point) {
      hash = (hash + static_cast<std::uint64_t>(value)) * 0x9E3779B97F4A7C15;
      hash ^= hash >> 32;
    }
    return static_cast<std::int64_t>(hash >> 1) % shard.count == shard.index;
  };
  std::erase_if(space.points, std::not_fn(belongs));
  if (space.contains) {
    space.contains = [belongs, whole = space.contains](const Point& point) {
      return belongs(point) && whole(point);
    };
  }
  return space;
}

}  // namespace ndtune

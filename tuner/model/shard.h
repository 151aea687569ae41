#pragma once

#include <cstdint>

namespace ndtune {

/// One of `count` parts of a search space, counted from 0. The parts share no point, and together
/// hold them all.
struct Shard {
  /// Far more nodes than anyone splits one search among.
  static constexpr std::int64_t kMost = 1000;

  std::int64_t index = 0;
  std::int64_t count = 1;

  bool operator==(const Shard&) const = default;
};

}  // namespace ndtune

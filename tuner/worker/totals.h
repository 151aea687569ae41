#pragma once

#include <cmath>
#include <string_view>

#include "tuner/base/element_type.h"

namespace ndtune::worker {

/// What a buffer's elements come to, whatever their order.
struct Totals {
  long double sum = 0;  ///< integers add modulo their width, as the caller's own sum would
  long double magnitude = 0;
  long double highest = -HUGE_VALL;
  long double lowest = HUGE_VALL;

  Totals() = default;
  Totals(std::string_view scalars, ElementType type);
};

/// Equal for the same elements in any order.
std::uint64_t unordered_hash(std::string_view scalars, ElementType type);

}  // namespace ndtune::worker

#include "tuner/worker/totals.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "tuner/model/scalar.h"

namespace ndtune::worker {

Totals::Totals(std::string_view scalars, ElementType type) {
  const auto size = static_cast<std::size_t>(type.scalar_bytes);
  std::uint64_t integer = 0;
  for (std::size_t i = 0; i < scalars.size() / size; ++i) {
    if (type.width == 3 && i % 4 == 3) continue;
    const long double value = decode_scalar(&scalars[i * size], type);
    if (type.is_real()) {
      sum += value;
      magnitude += std::abs(value);
    } else {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &scalars[i * size], size);
      integer += bits;
    }
    highest = std::max(highest, value);
    lowest = std::min(lowest, value);
    // Arithmetic on a NaN is a hundred times as slow, and could change nothing more.
    if (std::isnan(value)) {
      highest = lowest = value;
      return;
    }
  }
  if (!type.is_real()) sum = decode_scalar(&integer, type);
}

std::uint64_t unordered_hash(std::string_view scalars, ElementType type) {
  const auto stride = static_cast<std::size_t>(type.bytes());
  const std::size_t used =
      stride / static_cast<std::size_t>(type.lanes()) * static_cast<std::size_t>(type.width);
  std::uint64_t hash = 0;
  for (std::size_t start = 0; start + stride <= scalars.size(); start += stride)
    hash += std::hash<std::string_view>()(scalars.substr(start, used));
  return hash;
}

}  // namespace ndtune::worker

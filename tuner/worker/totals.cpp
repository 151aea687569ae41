#include "tuner/worker/totals.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "tuner/spec/scalar.h"

namespace ndtune::worker {

Totals::Totals(std::string_view scalars, ElementType type) {
  const auto size = static_cast<std::size_t>(type.scalar_bytes);
  const auto stride = static_cast<std::size_t>(type.bytes());
  std::uint64_t integer = 0;
  for (std::size_t start = 0; start + stride <= scalars.size(); start += stride) {
    const std::string_view element =
        scalars.substr(start, static_cast<std::size_t>(type.width) * size);
    hash += std::hash<std::string_view>()(element);
    for (std::size_t at = 0; at < element.size(); at += size) {
      const long double value = decode_scalar(&element[at], type);
      std::uint64_t bits = 0;
      std::memcpy(&bits, &element[at], size);
      integer += bits;
      sum += value;
      magnitude += std::abs(value);
      highest = std::max(highest, value);
      lowest = std::min(lowest, value);
    }
  }
  if (!type.is_real()) sum = decode_scalar(&integer, type);
}

}  // namespace ndtune::worker

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tuner/search/strategy.h"

namespace ndtune {

/// A space that was measured in full, from CSV: integer parameter columns, `time_ms` (empty for a
/// failure) and perhaps `compile_ms`. A combination with no row is outside the space.
struct RecordedSpace {
  std::vector<std::string> names;
  Prior rows;

  /// Throws InputError, naming `origin` and the line.
  static RecordedSpace parse(std::string_view csv, const std::string& origin);

  /// Every row is its own program, as it was when it was recorded.
  [[nodiscard]] Space space() const;
  /// The rows, with their values in the order of `order`. Throws InputError if the names differ.
  [[nodiscard]] Prior as_prior_for(const std::vector<std::string>& order,
                                   const std::string& origin) const;
};

}  // namespace ndtune

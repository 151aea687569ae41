#pragma once

#include <functional>
#include <istream>
#include <map>

#include "tuner/base/json.h"

namespace ndtune {

/// Reads a JSON object that may be far larger than memory, because its long members are handed over
/// piece by piece.
struct JsonStream {
  std::string origin;
  /// The members whose elements or values go to `on_piece`.
  std::vector<std::string> long_members;
  /// `head` is the document so far, in which long members are empty.
  std::function<void(const std::string& member, const Field& piece, const Json& head)> on_piece;
  std::size_t most_values = 20'000'000;  ///< in the head and one piece together
  /// A long member that comes before these other members is held in memory until the end.
  std::map<std::string, std::vector<std::string>> needs = {};
  std::string open_member = {};  ///< the input may end inside this long member

  /// Returns the head. Throws InputError.
  Json read(std::istream& input) const;
  /// The same, with no copy of the text.
  [[nodiscard]] Json read(std::string_view text) const;
};

}  // namespace ndtune

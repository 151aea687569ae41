#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace ndtune {

/// A work size. Unused dimensions are 1.
using Extent = std::array<std::int64_t, 3>;

/// Names the source text that a variant is built from. Generated code is named by its hash.
using SourceId = std::uint64_t;

/// The source as the user wrote it.
inline constexpr SourceId kOwnSource = 0;
/// Stands for the code of a variant from release 0.3 or earlier, which stored none.
inline constexpr SourceId kUnstoredSource = 1;

SourceId source_id(std::string_view code);
/// 16 hexadecimal digits.
std::string format_source_id(SourceId id);
/// `kUnstoredSource` for a text that is no id.
SourceId parse_source_id(std::string_view text);

/// The source that a launch is built from, and how many logical work-items each of its work-items
/// runs. The default value is variant 0: the user's own source, with one each.
struct Variant {
  SourceId source = kOwnSource;
  Extent items{1, 1, 1};    ///< the coarsening factor of each dimension
  bool contiguous = false;  ///< they are neighbours; otherwise they lie a group's length apart
  bool overlap = false;     ///< the compiler is told that different buffers do not overlap

  auto operator<=>(const Variant&) const = default;
};

}  // namespace ndtune

#pragma once

// Sizes and configurations with the names of their variables and params, so that they can be read
// without the kernel's manifest. These give them their JSON. Readers throw InputError.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tuner/model/manifest.h"

namespace ndtune {

/// A size, params or buffer lengths, in the manifest's order.
using NamedValues = std::vector<std::pair<std::string, std::int64_t>>;

NamedValues name_size(const Size& size, const Manifest& manifest);
Json write_named_values(const NamedValues& values);
NamedValues read_named_values(const Field& field);

/// The first `dimensions` lengths of an extent.
inline Size lengths_of(const Extent& extent, std::size_t dimensions) {
  return {extent.begin(), extent.begin() + static_cast<std::ptrdiff_t>(dimensions)};
}
Size read_lengths(const Field& field);
/// The member `local`, unless it is null.
std::optional<Size> read_local_of(const Field& parent);

/// A Variant of generated code, with as many dimensions as its kernel has.
struct NamedVariant {
  SourceId source = kUnstoredSource;
  Size work_per_item;
  bool contiguous = false;
  bool overlap = false;

  auto operator<=>(const NamedVariant&) const = default;
};

Json write_named_variant(const NamedVariant& variant);
/// The member `rewrite`, if there is one.
std::optional<NamedVariant> read_variant_of(const Field& parent);

/// A Config that can be read without its manifest.
struct NamedConfig {
  NamedValues params;
  std::optional<Size> local;
  std::optional<NamedVariant> variant;  ///< empty for the kernel's own source

  auto operator<=>(const NamedConfig&) const = default;
};

NamedConfig name_config(const Config& config, const Manifest& manifest);
/// `{"params": {...}, "local": [...]}`, with `rewrite` for a variant of generated code.
Json write_named_config(const NamedConfig& config);
NamedConfig read_named_config(const Field& field);
/// For people: `WPI=8 local=256x2`.
std::string describe_named_config(const NamedConfig& config);

}  // namespace ndtune

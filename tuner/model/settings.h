#pragma once

// The written forms of sizes and configurations. Readers throw InputError.

#include <string>
#include <string_view>

#include "tuner/model/manifest.h"
#include "tuner/model/named_config.h"

namespace ndtune {

/// `nx:256,ny:64` in any order, or a bare number for one variable. Empty means the first size.
Size parse_size(std::string_view text, const Manifest& manifest);
std::string format_size(const Size& size, const Manifest& manifest);

Size read_size(const Field& field, const Manifest& manifest);
Json write_size(const Size& size, const Manifest& manifest);

Extent read_extent(const Field& field, std::size_t dimensions, std::int64_t most = INT64_MAX);
Json write_extent(const Extent& extent, std::size_t dimensions);

/// In the form of `write_named_config`. Params that are left out take their defaults.
Config read_config(const Field& field, const Manifest& manifest);
Config resolve_config(const NamedConfig& config, const Manifest& manifest);
Json write_config(const Config& config, const Manifest& manifest);

/// For people: `WPI=8 local=256x2`.
std::string describe_config(const Config& config, const Manifest& manifest);

/// The options with which a configuration's program is built. Configurations that differ only in
/// local size or in params that the source never uses share them, as do all sizes, unless a
/// variant has `guarded_ends`.
std::string build_options(const Config& config, const Manifest& manifest, const Size& size);

}  // namespace ndtune

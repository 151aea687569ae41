#include "tuner/model/settings.h"

#include <algorithm>
#include <span>

#include "tuner/base/error.h"
#include "tuner/model/launch.h"

namespace ndtune {
namespace {

constexpr std::int64_t kMostWorkPerItem = 256;

}  // namespace

Extent read_extent(const Field& field, std::size_t dimensions, std::int64_t most) {
  Extent extent{1, 1, 1};
  std::ranges::transform(field.items(dimensions, dimensions), extent.begin(),
                         [&](const Field& item) { return item.integer(1, most); });
  return extent;
}

Json write_extent(const Extent& extent, std::size_t dimensions) {
  return lengths_of(extent, dimensions);
}

Size parse_size(std::string_view text, const Manifest& manifest) {
  if (trim(text).empty()) return manifest.sizes.front();
  const std::vector<std::string>& names = manifest.size_variables;
  const auto reject = [&](const std::string& problem) {
    fail("the size {} {}; write it like {}", quote(text), problem,
         format_size(manifest.sizes.front(), manifest));
  };
  Size size(names.size(), -1);
  for (const std::string_view part : split(text, ',')) {
    const auto colon = part.find(':');
    const bool bare = colon == std::string_view::npos;
    if (bare && names.size() > 1) reject("must name each variable");
    const std::string_view name = bare ? std::string_view(names[0]) : trim(part.substr(0, colon));
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) reject(fmt::format("has the unknown variable {}", quote(name)));
    std::int64_t& value = size[static_cast<std::size_t>(found - names.begin())];
    if (value >= 0) reject(fmt::format("gives {} twice", name));
    value = parse_integer(trim(bare ? part : part.substr(colon + 1))).value_or(-1);
    if (value < 0) reject(fmt::format("needs a whole number, not negative, for {}", name));
  }
  for (std::size_t i = 0; i < size.size(); ++i) {
    if (size[i] < 0) reject(fmt::format("lacks {}", names[i]));
  }
  return size;
}

std::string format_size(const Size& size, const Manifest& manifest) {
  std::string text;
  for (std::size_t i = 0; i < size.size(); ++i) {
    text += fmt::format("{}{}:{}", i == 0 ? "" : ",", manifest.size_variables[i], size[i]);
  }
  return text;
}

Size read_size(const Field& field, const Manifest& manifest) {
  field.allow(manifest.size_variables);
  Size size;
  for (const std::string& name : manifest.size_variables) size.push_back(field[name].integer(0));
  return size;
}

Json write_size(const Size& size, const Manifest& manifest) {
  return write_named_values(name_size(size, manifest));
}

Config read_config(const Field& field, const Manifest& manifest) {
  Config config;
  std::vector<std::string> names;
  for (const Param& param : manifest.params) {
    names.push_back(param.name);
    config.params.push_back(param.values.front());
  }
  if (const auto params = field.find("params")) {
    params->allow(names);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (const auto value = params->find(names[i])) config.params[i] = value->integer();
    }
  }
  if (const auto local = field.find("local")) {
    if (!manifest.searches_local()) local->reject("the manifest ties the local size; remove this");
    config.local = read_extent(*local, manifest.dimensions());
  }
  if (const auto variant = read_variant_of(field)) {
    config.variant = {
        variant->source,
        read_extent(field["rewrite"]["work_per_item"], manifest.dimensions(), kMostWorkPerItem),
        variant->contiguous, variant->overlap};
  }
  return config;
}

Config resolve_config(const NamedConfig& config, const Manifest& manifest) {
  return read_config(Field(write_named_config(config), "a configuration"), manifest);
}

Json write_config(const Config& config, const Manifest& manifest) {
  return write_named_config(name_config(config, manifest));
}

std::string describe_config(const Config& config, const Manifest& manifest) {
  return describe_named_config(name_config(config, manifest));
}

std::string build_options(const Config& config, const Manifest& manifest, const Size& size) {
  std::string options = manifest.options;
  const auto define = [&](std::string_view name, std::int64_t value) {
    fmt::format_to(std::back_inserter(options), "{}-D{}={}", options.empty() ? "" : " ", name,
                   value);
  };
  for (std::size_t i = 0; i < size.size(); ++i) {
    if (manifest.is_macro(i)) define(manifest.size_variables[i], size[i]);
  }
  for (std::size_t i = 0; i < config.params.size(); ++i) {
    if (manifest.params[i].compiled) define(manifest.params[i].name, config.params[i]);
  }
  if (config.is_own_source()) return options;
  define("NDTUNE_CONTIGUOUS", config.variant.contiguous ? 1 : 0);
  define("NDTUNE_OVERLAP", config.variant.overlap ? 1 : 0);
  const Extent ends = guarded_ends(manifest, size, config);
  for (std::size_t d = 0; d < 3; ++d) {
    define(fmt::format("NDTUNE_{}", "XYZ"[d]), config.variant.items[d]);
    if (ends[d] != 0) define(fmt::format("NDTUNE_END_{}", "XYZ"[d]), ends[d]);
  }
  return options;
}

}  // namespace ndtune

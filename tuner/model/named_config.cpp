#include "tuner/model/named_config.h"

#include <fmt/format.h>

namespace ndtune {

NamedValues name_size(const Size& size, const Manifest& manifest) {
  NamedValues named;
  named.reserve(size.size());
  for (std::size_t i = 0; i < size.size(); ++i)
    named.emplace_back(manifest.size_variables[i], size[i]);
  return named;
}

Json write_named_values(const NamedValues& values) {
  Json json = object_with_room(values.size());
  for (const auto& [name, value] : values) json[name] = value;
  return json;
}

NamedValues read_named_values(const Field& field) {
  NamedValues values;
  for (const auto& [name, value] : field.members()) values.emplace_back(name, value.integer());
  return values;
}

Size read_lengths(const Field& field) {
  Size lengths;
  for (const Field& item : field.items()) lengths.push_back(item.integer());
  return lengths;
}

std::optional<Size> read_local_of(const Field& parent) {
  const auto local = parent.find("local");
  return local ? std::optional(read_lengths(*local)) : std::nullopt;
}

Json write_named_variant(const NamedVariant& variant) {
  Json json = {{"work_per_item", variant.work_per_item},
               {"contiguous", variant.contiguous},
               {"overlap", variant.overlap}};
  if (variant.source != kUnstoredSource) json["code_hash"] = format_source_id(variant.source);
  return json;
}

std::optional<NamedVariant> read_variant_of(const Field& parent) {
  const auto field = parent.find("rewrite");
  if (!field) return std::nullopt;
  return NamedVariant{parse_source_id(field->text_or("code_hash", "")),
                      read_lengths((*field)["work_per_item"]), field->flag("contiguous"),
                      field->flag("overlap")};
}

NamedConfig name_config(const Config& config, const Manifest& manifest) {
  NamedConfig named;
  named.params.reserve(config.params.size());
  for (std::size_t i = 0; i < config.params.size(); ++i)
    named.params.emplace_back(manifest.params[i].name, config.params[i]);
  if (config.local) named.local = lengths_of(*config.local, manifest.dimensions());
  if (const Variant& variant = config.variant; !config.is_own_source()) {
    named.variant = NamedVariant{variant.source, lengths_of(variant.items, manifest.dimensions()),
                                 variant.contiguous, variant.overlap};
  }
  return named;
}

Json write_named_config(const NamedConfig& config) {
  Json json = {{"params", write_named_values(config.params)},
               {"local", config.local ? Json(*config.local) : Json()}};
  if (config.variant) json["rewrite"] = write_named_variant(*config.variant);
  return json;
}

NamedConfig read_named_config(const Field& field) {
  return {read_named_values(field["params"]), read_local_of(field), read_variant_of(field)};
}

std::string describe_named_config(const NamedConfig& config) {
  std::vector<std::string> parts;
  parts.reserve(config.params.size());
  for (const auto& [name, value] : config.params)
    parts.push_back(fmt::format("{}={}", name, value));
  if (const auto& variant = config.variant) {
    parts.push_back(fmt::format("work={}{}{}", fmt::join(variant->work_per_item, "x"),
                                variant->contiguous ? " contiguous" : "",
                                variant->overlap ? " overlap" : ""));
  }
  if (config.local) parts.push_back(fmt::format("local={}", fmt::join(*config.local, "x")));
  return parts.empty() ? "as written" : fmt::format("{}", fmt::join(parts, " "));
}

}  // namespace ndtune

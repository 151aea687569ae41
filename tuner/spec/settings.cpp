#include "tuner/spec/settings.h"

#include <algorithm>
#include <span>

#include "tuner/spec/error.h"

namespace ndtune {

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
  Json json = Json::object();
  for (std::size_t i = 0; i < size.size(); ++i) json[manifest.size_variables[i]] = size[i];
  return json;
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
    Extent extent{1, 1, 1};
    std::ranges::transform(local->items(manifest.dimensions(), manifest.dimensions()),
                           extent.begin(), [](const Field& item) { return item.integer(1); });
    config.local = extent;
  }
  return config;
}

Json write_config(const Config& config, const Manifest& manifest) {
  Json params = Json::object();
  for (std::size_t i = 0; i < config.params.size(); ++i)
    params[manifest.params[i].name] = config.params[i];
  Json local;
  if (config.local) {
    for (const std::int64_t length : std::span(*config.local).first(manifest.dimensions())) {
      local.push_back(length);
    }
  }
  return {{"params", std::move(params)}, {"local", std::move(local)}};
}

std::string describe_config(const Json& config) {
  std::vector<std::string> parts;
  for (const auto& param : config.at("params").items()) {
    parts.push_back(param.key() + "=" + param.value().dump());
  }
  if (const Json& local = config.at("local"); !local.is_null()) {
    parts.push_back(fmt::format("local={}", fmt::join(local.get<Size>(), "x")));
  }
  return parts.empty() ? "as written" : fmt::format("{}", fmt::join(parts, " "));
}

std::string build_options(const Config& config, const Manifest& manifest) {
  std::string options = manifest.options;
  for (std::size_t i = 0; i < config.params.size(); ++i) {
    if (!manifest.params[i].compiled) continue;
    fmt::format_to(std::back_inserter(options), "{}-D{}={}", options.empty() ? "" : " ",
                   manifest.params[i].name, config.params[i]);
  }
  return options;
}

}  // namespace ndtune

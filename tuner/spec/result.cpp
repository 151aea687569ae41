#include "tuner/spec/result.h"

#include "tuner/spec/settings.h"

namespace ndtune {
namespace {

const std::vector<std::string>& verdict_names() {
  static const std::vector<std::string> names{"verified", "unverified", "broken"};
  return names;
}

}  // namespace

Json write_result(const Result& result, const Manifest& manifest) {
  Json finalists = Json::array();
  for (const Finalist& finalist : result.finalists) {
    Json& json = finalists.emplace_back(write_config(finalist.config, manifest));
    json["time_us"] = finalist.time_us;
    json["own_local_bytes"] = finalist.own_local_bytes;
    json["portable"] = finalist.portable;
  }
  Json unportable = Json::array();
  for (const Config& config : result.unportable)
    unportable.push_back(write_config(config, manifest));
  return {{"size", write_size(result.size, manifest)},
          {"verdict", verdict_names()[static_cast<std::size_t>(result.verdict)]},
          {"warning", result.warning},
          {"finalists", std::move(finalists)},
          {"default_time_us", result.default_time_us},
          {"noise", result.noise},
          {"driver", result.driver},
          {"at", format_timestamp(result.at)},
          {"pinned", result.pinned},
          {"unportable", std::move(unportable)},
          {"default_fails", result.default_fails}};
}

Result read_result(const Field& field, const Manifest& manifest) {
  Result result{.size = read_size(field["size"], manifest),
                .verdict = static_cast<Result::Verdict>(field["verdict"].choice(verdict_names())),
                .warning = field["warning"].text(),
                .finalists = {},
                .default_time_us = field["default_time_us"].number(),
                .noise = field["noise"].number(),
                .driver = field["driver"].text(),
                .at = parse_timestamp(field["at"].text()),
                .pinned = field.flag("pinned"),
                .default_fails = field.flag("default_fails")};
  for (const Field& item : field["unportable"].items(0, 64))
    result.unportable.push_back(read_config(item, manifest));
  for (const Field& item :
       field["finalists"].items(result.verdict == Result::Verdict::broken ? 0 : 1, 64)) {
    result.finalists.push_back({.config = read_config(item, manifest),
                                .time_us = item["time_us"].number(),
                                .own_local_bytes = item["own_local_bytes"].integer(0, INT32_MAX),
                                .portable = item.flag("portable")});
  }
  return result;
}

}  // namespace ndtune

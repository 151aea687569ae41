#include "tuner/model/result.h"

#include "tuner/model/settings.h"

namespace ndtune {
namespace {

/// Older client libraries refuse a longer `unportable`, so the rest stands apart.
constexpr std::size_t kMostUnportable = 64;

const std::vector<std::string>& verdict_names() {
  static const std::vector<std::string> names{"verified", "unverified", "broken"};
  return names;
}

Json write_finalists(const std::vector<Finalist>& finalists, const Manifest& manifest) {
  Json list = Json::array();
  for (const Finalist& finalist : finalists) {
    Json& json = list.emplace_back(write_config(finalist.config, manifest));
    json["time_us"] = finalist.time_us;
    json["own_local_bytes"] = finalist.own_local_bytes;
    json["portable"] = finalist.portable;
    if (finalist.strict) json["strict"] = true;
  }
  return list;
}

std::vector<Finalist> read_finalists(const Field& field, const Manifest& manifest,
                                     std::size_t least, bool rewritten) {
  const std::vector<Field> items = field.items(least, 64);
  std::vector<Finalist> finalists;
  finalists.reserve(items.size());
  for (const Field& item : items) {
    finalists.push_back({.config = read_config(item, manifest),
                         .time_us = item["time_us"].number(),
                         .own_local_bytes = item["own_local_bytes"].integer(0, INT32_MAX),
                         .portable = item.flag("portable"),
                         .strict = item.flag("strict")});
    if (finalists.back().config.rewrite.has_value() != rewritten)
      item.reject(R"(those with a "rewrite", and no others, belong under "rewritten")");
  }
  return finalists;
}

}  // namespace

Json write_result(const Result& result, const Manifest& manifest) {
  Json unportable = Json::array();
  Json more = Json::array();
  for (const Config& config : result.unportable)
    (unportable.size() < kMostUnportable ? unportable : more)
        .push_back(write_config(config, manifest));
  Json json = {{"size", write_size(result.size, manifest)},
               {"verdict", verdict_names()[static_cast<std::size_t>(result.verdict)]},
               {"warning", result.warning},
               {"finalists", write_finalists(result.finalists, manifest)},
               {"default_time_us", result.default_time_us},
               {"noise", result.noise},
               {"driver", result.driver},
               {"at", format_timestamp(result.at)},
               {"pinned", result.pinned},
               {"unportable", std::move(unportable)},
               {"default_fails", result.default_fails}};
  if (result.checks > 0) json["checks"] = result.checks;
  if (!more.empty()) json["more_unportable"] = std::move(more);
  if (result.reference) json["reference"] = write_config(*result.reference, manifest);
  for (const Size& size : result.default_fails_at)
    json["default_fails_at"].push_back(write_size(size, manifest));
  if (result.one_group) json["one_group"] = true;
  if (!result.timed) json["untimed"] = true;
  // Apart from the other finalists, because older client libraries read this too.
  if (const Rewritten& rewritten = result.rewritten; !rewritten.code_hash.empty()) {
    json["rewritten"] = {{"code_hash", rewritten.code_hash},
                         {"wins", rewritten.wins},
                         {"finalists", write_finalists(rewritten.finalists, manifest)},
                         {"default_time_us", rewritten.default_time_us},
                         {"problem", rewritten.problem}};
  }
  return json;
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
                .default_fails = field.flag("default_fails"),
                .checks = field.find("checks") ? field["checks"].integer(0) : 0,
                .one_group = field.flag("one_group"),
                .timed = !field.flag("untimed")};
  const auto items_of = [&](const char* key) {
    const auto list = field.find(key);
    return list ? list->items(0, Result::kMostSuspects) : std::vector<Field>{};
  };
  for (const Field& item : field["unportable"].items(0, kMostUnportable))
    result.unportable.push_back(read_config(item, manifest));
  for (const Field& item : items_of("more_unportable"))
    result.unportable.push_back(read_config(item, manifest));
  for (const Field& item : items_of("default_fails_at"))
    result.default_fails_at.push_back(read_size(item, manifest));
  if (const auto reference = field.find("reference"))
    result.reference = read_config(*reference, manifest);
  result.finalists = read_finalists(field["finalists"], manifest,
                                    result.verdict == Result::Verdict::broken ? 0 : 1, false);
  if (const auto rewritten = field.find("rewritten")) {
    const bool wins = rewritten->flag("wins");
    result.rewritten = {
        .code_hash = (*rewritten)["code_hash"].text(),
        .finalists = read_finalists((*rewritten)["finalists"], manifest, wins ? 1 : 0, true),
        .wins = wins,
        .default_time_us = (*rewritten)["default_time_us"].number(),
        .problem = rewritten->text_or("problem", "")};
  }
  return result;
}

}  // namespace ndtune

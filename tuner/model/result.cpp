#include "tuner/model/result.h"

#include <algorithm>
#include <utility>

#include "tuner/model/settings.h"

namespace ndtune {
namespace {

/// Older client libraries refuse a longer `unportable`, so the rest stands apart.
constexpr std::size_t kMostUnportable = 64;
constexpr std::size_t kMostFinalists = 64;

const std::vector<std::string>& verdict_names() {
  static const std::vector<std::string> names{"verified", "unverified", "broken"};
  return names;
}

Json write_finalists(const std::vector<Finalist>& finalists, const Manifest& manifest,
                     bool own_source) {
  Json list = Json::array();
  for (const Finalist& finalist : finalists) {
    if (finalist.config.is_own_source() != own_source) continue;
    Json& json = list.emplace_back(write_config(finalist.config, manifest));
    json["time_us"] = finalist.time_us;
    json["own_local_bytes"] = finalist.own_local_bytes;
    json["portable"] = finalist.portable;
    if (finalist.strict) json["strict"] = true;
  }
  return list;
}

std::vector<Finalist> read_finalists(const Field& field, const Manifest& manifest,
                                     std::size_t least, bool own_source) {
  const std::vector<Field> items = field.items(least, kMostFinalists);
  std::vector<Finalist> finalists;
  finalists.reserve(items.size());
  for (const Field& item : items) {
    finalists.push_back({.config = read_config(item, manifest),
                         .time_us = item["time_us"].number(),
                         .own_local_bytes = item["own_local_bytes"].integer(0, INT32_MAX),
                         .portable = item.flag("portable"),
                         .strict = item.flag("strict")});
    if (finalists.back().config.is_own_source() != own_source)
      item.reject(R"(those with a "rewrite", and no others, belong under "rewritten")");
  }
  return finalists;
}

void write_variants(const Result& result, const Manifest& manifest, Json& json) {
  const VariantSearch& search = result.variants;
  if (search.source == kOwnSource) {
    if (!search.problem.empty()) json["unrewritten"] = search.problem;
    return;
  }
  json["rewritten"] = {
      {"code_hash", format_source_id(search.source)},
      {"wins", result.variant_wins()},
      {"finalists", write_finalists(result.finalists, manifest, /*own_source=*/false)},
      {"default_time_us", search.separate_default_us.value_or(result.default_time_us)},
      {"problem", search.problem}};
}

/// Adds to the finalists of the own source, which the result has already.
void read_variants(const Field& field, const Manifest& manifest, Result& result) {
  const bool wins = field.flag("wins");
  result.variants = {.source = parse_source_id(field["code_hash"].text()),
                     .problem = field.text_or("problem", "")};
  if (const double time = field["default_time_us"].number(); time != result.default_time_us)
    result.variants.separate_default_us = time;
  std::vector<Finalist> variants =
      read_finalists(field["finalists"], manifest, wins ? 1 : 0, /*own_source=*/false);
  std::vector<Finalist>& all = result.finalists;
  if (all.empty()) return;
  for (std::size_t i = 0; i < variants.size(); ++i)
    all.insert(wins && i == 0 ? all.begin() : all.end(), std::move(variants[i]));
}

const Finalist* first_finalist(const std::vector<Finalist>& finalists, bool own_source) {
  const auto found = std::ranges::find(finalists, own_source, [](const Finalist& finalist) {
    return finalist.config.is_own_source();
  });
  return found != finalists.end() ? &*found : nullptr;
}

}  // namespace

const Finalist* Result::own_winner() const { return first_finalist(finalists, true); }

const Finalist* Result::best_variant() const { return first_finalist(finalists, false); }

void Result::drop_variants() {
  std::erase_if(finalists,
                [](const Finalist& finalist) { return !finalist.config.is_own_source(); });
}

void collect_sources(const Result& result, const VariantSources& known, VariantSources& used) {
  for (const Finalist& finalist : result.finalists)
    used.copy_from(known, finalist.config.variant.source);
}

Json write_result(const Result& result, const Manifest& manifest) {
  Json unportable = Json::array();
  Json more = Json::array();
  for (const Config& config : result.unportable)
    (unportable.size() < kMostUnportable ? unportable : more)
        .push_back(write_config(config, manifest));
  Json json = {{"size", write_size(result.size, manifest)},
               {"verdict", verdict_names()[static_cast<std::size_t>(result.verdict)]},
               {"warning", result.warning},
               {"finalists", write_finalists(result.finalists, manifest, /*own_source=*/true)},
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
  if (result.dead_timer) json["dead_timer"] = true;
  write_variants(result, manifest, json);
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
                .timed = !field.flag("untimed"),
                .dead_timer = field.flag("dead_timer")};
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
  result.finalists =
      read_finalists(field["finalists"], manifest,
                     result.verdict == Result::Verdict::broken ? 0 : 1, /*own_source=*/true);
  result.variants.problem = field.text_or("unrewritten", "");
  if (const auto variants = field.find("rewritten")) read_variants(*variants, manifest, result);
  return result;
}

}  // namespace ndtune

#include "tuner/lookup/documents.h"

#include <algorithm>

#include "tuner/model/settings.h"

namespace ndtune {
namespace {

constexpr std::array kMatchNames{"exact", "nearest", "default"};
constexpr std::size_t kMostAnswerMembers = 18;
constexpr std::size_t kMostStageMembers = 4;

/// A JSON object copies all its members whenever it grows, which would slow lookups down.
Json object_with_room(std::size_t members) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(members);
  return json;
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

Json write_named_rewrite(const NamedRewrite& rewrite) {
  return {{"work_per_item", rewrite.work_per_item},
          {"contiguous", rewrite.contiguous},
          {"overlap", rewrite.overlap}};
}

std::optional<NamedRewrite> read_rewrite_of(const Field& parent) {
  const auto rewrite = parent.find("rewrite");
  if (!rewrite) return std::nullopt;
  return NamedRewrite{read_lengths((*rewrite)["work_per_item"]), rewrite->flag("contiguous"),
                      rewrite->flag("overlap")};
}

ScalarValue read_scalar_value(const Field& field) {
  ScalarValue value;
  for (const Field& item : field.json().is_array() ? field.items() : std::vector{field}) {
    if (item.json().is_number_unsigned()) {
      value.emplace_back(item.json().get<std::uint64_t>());
    } else if (item.json().is_number_integer()) {
      value.emplace_back(item.integer());
    } else {
      value.emplace_back(item.number());
    }
  }
  return value;
}

Json write_answer_stage(AnswerDocument::Stage stage) {
  Json json = object_with_room(kMostStageMembers);
  json["entry"] = std::move(stage.entry);
  json["global"] = stage.global;
  json["local"] = stage.local ? Json(*stage.local) : Json();
  if (!stage.args.empty()) json["args"] = stage.args;
  return json;
}

AnswerDocument::Stage read_answer_stage(const Field& field) {
  AnswerDocument::Stage stage{
      field["entry"].text(), read_lengths(field["global"]), read_local_of(field), {}};
  if (const auto args = field.find("args")) {
    for (const Field& arg : args->items()) stage.args.push_back(arg.text());
  }
  return stage;
}

}  // namespace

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

NamedConfig name_config(const Config& config, const Manifest& manifest) {
  const auto lengths = [&](const Extent& extent) {
    return lengths_of(extent, manifest.dimensions());
  };
  NamedConfig named;
  named.params.reserve(config.params.size());
  for (std::size_t i = 0; i < config.params.size(); ++i)
    named.params.emplace_back(manifest.params[i].name, config.params[i]);
  if (config.local) named.local = lengths(*config.local);
  if (const auto& rewrite = config.rewrite)
    named.rewrite = NamedRewrite{lengths(rewrite->items), rewrite->contiguous, rewrite->overlap};
  return named;
}

Config resolve_config(const NamedConfig& config, const Manifest& manifest) {
  return read_config(Field(write_named_config(config), "a configuration"), manifest);
}

Json write_named_config(const NamedConfig& config) {
  Json json = {{"params", write_named_values(config.params)},
               {"local", config.local ? Json(*config.local) : Json()}};
  if (config.rewrite) json["rewrite"] = write_named_rewrite(*config.rewrite);
  return json;
}

NamedConfig read_named_config(const Field& field) {
  return {read_named_values(field["params"]), read_local_of(field), read_rewrite_of(field)};
}

std::string describe_named_config(const NamedConfig& config) {
  return describe_config(write_named_config(config));
}

Json write_outcome_counts(const OutcomeCounts& counts) {
  Json json;
  for (std::size_t i = 0; i < counts.size(); ++i) json[kOutcomeNames[i]] = counts[i];
  return json;
}

OutcomeCounts read_outcome_counts(const Field& field) {
  OutcomeCounts counts{};
  for (std::size_t i = 0; i < counts.size(); ++i) counts[i] = field[kOutcomeNames[i]].integer(0);
  return counts;
}

const char* match_name(AnswerMatch match) { return kMatchNames[static_cast<std::size_t>(match)]; }

Json write_scalar_value(const ScalarValue& value) {
  Json components;
  for (const auto& component : value)
    std::visit([&](auto number) { components.push_back(number); }, component);
  return components.size() == 1 ? components[0] : components;
}

Json write_answer_document(AnswerDocument answer) {
  Json json = object_with_room(kMostAnswerMembers);
  json["kernel"] = std::move(answer.kernel);
  json["device"] = std::move(answer.device);
  json["size"] = write_named_values(answer.size);
  json["match"] = match_name(answer.match);
  json["verified"] = answer.verified;
  json["stale"] = answer.stale;
  json["params"] = write_named_values(answer.params);
  json["options"] = std::move(answer.options);
  Json& launches = json["launches"];
  for (AnswerDocument::Stage& stage : answer.launches)
    launches.push_back(write_answer_stage(std::move(stage)));
  json["counts"] = write_named_values(answer.counts);
  for (const auto& [name, value] : answer.values) json["values"][name] = write_scalar_value(value);
  json["source_hash"] = std::move(answer.source_hash);
  json["measured"] = nullptr;
  if (const auto& measured = answer.measured) {
    json["measured"] = {{"size", write_named_values(measured->size)},
                        {"time_us", measured->time_us},
                        {"default_time_us", measured->default_time_us},
                        {"at", format_timestamp(measured->at)}};
  }
  if (answer.pinned) json["pinned"] = true;
  if (!answer.warning.empty()) json["warning"] = std::move(answer.warning);
  if (answer.rewrite) json["rewrite"] = write_named_rewrite(*answer.rewrite);
  if (answer.code) json["code"] = *answer.code;
  if (answer.unrewritten) json["unrewritten"] = std::move(*answer.unrewritten);
  return json;
}

AnswerDocument read_answer_document(const Field& field) {
  AnswerDocument answer;
  answer.kernel = field["kernel"].text();
  answer.device = field["device"].text();
  answer.size = read_named_values(field["size"]);
  answer.match =
      static_cast<AnswerMatch>(field["match"].choice({kMatchNames.begin(), kMatchNames.end()}));
  answer.verified = field.flag("verified");
  answer.stale = field.flag("stale");
  answer.params = read_named_values(field["params"]);
  answer.options = field["options"].text();
  std::ranges::transform(field["launches"].items(1), std::back_inserter(answer.launches),
                         read_answer_stage);
  answer.counts = read_named_values(field["counts"]);
  if (const auto values = field.find("values")) {
    for (const auto& [name, value] : values->members())
      answer.values.emplace_back(name, read_scalar_value(value));
  }
  answer.source_hash = field["source_hash"].text();
  if (const auto found = field.find("measured")) {
    const Field& measured = *found;
    answer.measured = AnswerDocument::Measurement{
        read_named_values(measured["size"]), measured["time_us"].number(),
        measured["default_time_us"].number(), parse_timestamp(measured["at"].text())};
  }
  answer.pinned = field.flag("pinned");
  answer.warning = field.text_or("warning", "");
  answer.rewrite = read_rewrite_of(field);
  if (const auto code = field.find("code"))
    answer.code = std::make_shared<const std::string>(code->text());
  if (const auto why = field.find("unrewritten")) answer.unrewritten = why->text();
  return answer;
}

}  // namespace ndtune

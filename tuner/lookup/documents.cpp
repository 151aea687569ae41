#include "tuner/lookup/documents.h"

#include <algorithm>

namespace ndtune {
namespace {

constexpr std::array kMatchNames{"exact", "nearest", "default"};
constexpr std::size_t kMostAnswerMembers = 18;
constexpr std::size_t kMostStageMembers = 4;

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
  if (answer.variant) json["rewrite"] = write_named_variant(*answer.variant);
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
  answer.variant = read_variant_of(field);
  if (const auto code = field.find("code"))
    answer.code = std::make_shared<const std::string>(code->text());
  if (const auto why = field.find("unrewritten")) answer.unrewritten = why->text();
  return answer;
}

}  // namespace ndtune

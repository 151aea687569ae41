#include "tuner/exchange/foreign_reader.h"

#include <algorithm>

#include "tuner/base/error.h"

namespace ndtune {
namespace {

/// Older versions of Kernel Tuner give a failure this time.
constexpr double kFailureTime = 1e20;

std::optional<std::int64_t> whole_number(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_string()) return parse_integer(value.get_ref<const std::string&>());
  return value.is_number() ? parse_integer(value.dump()) : std::nullopt;
}

/// The mean, for a list.
std::optional<double> time_of(const Json& value) {
  double sum = 0;
  if (!value.is_number() && !value.is_array()) return std::nullopt;
  for (const Json& item : value) sum += item.is_number() ? item.get<double>() : kFailureTime;
  if (sum <= 0 || sum >= kFailureTime) return std::nullopt;
  return sum / static_cast<double>(value.size());
}

/// Milliseconds unless it says otherwise. Only ratios steer a search.
double microseconds_in(const std::string& unit) {
  const std::string name = lowercase(unit);
  if (name == "ns" || name.starts_with("nano")) return 1e-3;
  if (name == "us" || name.starts_with("micro")) return 1;
  return name == "s" || name.starts_with("sec") ? 1e6 : 1e3;
}

void add_row(ForeignPrior& prior, const Field& settings, std::optional<double> time_us) {
  ForeignPrior::Row row{{}, time_us};
  if (!settings.json().is_object()) settings.reject("must be an object");
  for (const auto& [name, value] : settings.json().get_ref<const Json::object_t&>()) {
    const auto number = whole_number(value);
    if (!number) continue;
    const auto column = static_cast<std::size_t>(std::ranges::find(prior.parameters, name) -
                                                 prior.parameters.begin());
    if (column == prior.parameters.size()) prior.parameters.push_back(name);
    if (column > 2 * ForeignPrior::kMostParameters)
      settings.reject("there are too many parameters");
    row.values.resize(prior.parameters.size());
    row.values[column] = number;
  }
  prior.rows.push_back(std::move(row));
}

/// Empty unless it is all numbers.
Size size_in(const Json& json) {
  Size size;
  for (const Json& item : json) size.push_back(whole_number(item).value_or(-1));
  const bool usable = size.size() <= kMostSizeVariables &&
                      std::ranges::all_of(size, [](std::int64_t length) { return length >= 0; });
  return usable ? size : Size{};
}

/// A cache's entries hold measurements beside the parameters.
void keep_parameters(ForeignPrior& prior, const Field& names) {
  std::vector<std::size_t> columns;
  for (const Field& name : names.items()) {
    const auto found = std::ranges::find(prior.parameters, name.text());
    if (found != prior.parameters.end())
      columns.push_back(static_cast<std::size_t>(found - prior.parameters.begin()));
  }
  const auto select = [&]<typename List>(List& list) {
    List kept;
    kept.reserve(columns.size());
    for (const std::size_t column : columns) kept.push_back(list[column]);
    list = std::move(kept);
  };
  select(prior.parameters);
  for (ForeignPrior::Row& row : prior.rows) select(row.values);
}

}  // namespace

void ForeignReader::add_t4_result(const Field& result) {
  const std::string& validity = result["invalidity"].text();
  std::ignore = result["invalidity"].choice(
      {"correct", "correctness", "compile", "runtime", "timeout", "constraints"});
  const Field configuration = result["configuration"];
  // A rewritten source's times say little about the kernel's own.
  if (validity == "constraints" || configuration.find("rewrite")) return;
  std::optional<double> time;
  double scale = 1e3;
  if (const auto times = result.find("times"))
    time = time_of(times->json().contains("runtimes") ? times->json()["runtimes"] : Json());
  const auto measurements = result.find("measurements");
  for (const Field& measurement : measurements ? measurements->items() : std::vector<Field>{}) {
    const auto value = measurement.find("value");
    if (!value || lowercase(measurement.text_or("name", "")) != "time") continue;
    time = time_of(value->json());
    scale = microseconds_in(measurement.text_or("unit", ""));
  }
  const auto correctness = result.find("correctness");
  const bool right = validity == "correct" && (!correctness || correctness->number() > 0);

  ForeignPrior named{result.text_or("kernel", ""), result.text_or("device_name", ""),
                     size_in(result.json().value("size", Json()))};
  const std::string key = dump_json(Json::array({named.kernel, named.device, named.size}));
  add_row(priors_.try_emplace(key, std::move(named)).first->second, configuration,
          right && time ? std::optional(*time * scale) : std::nullopt);
}

void ForeignReader::add_cache_entry(const Field& entry) {
  const auto field = entry.find("time");
  const auto time = field && !entry.find("__error__") ? time_of(field->json()) : std::nullopt;
  add_row(priors_[""], entry, time ? std::optional(*time * 1e3) : std::nullopt);
}

std::vector<ForeignPrior> ForeignReader::finish(const Field& head, const std::string& kernel) {
  std::vector<ForeignPrior> priors;
  for (auto& [key, prior] : priors_) {
    prior.thin();
    for (ForeignPrior::Row& row : prior.rows) row.values.resize(prior.parameters.size());
    if (key.empty()) {
      keep_parameters(prior, head["tune_params_keys"]);
      prior.kernel = head["kernel_name"].text();
      prior.device = head.text_or("device_name", "");
      prior.size = size_in(head.json().value("problem_size", Json()));
    } else if (const auto metadata = head.find("metadata"); metadata && prior.device.empty()) {
      prior.device = metadata->text_or("device", "");
    }
    if (!kernel.empty()) prior.kernel = kernel;
    if (prior.parameters.size() > ForeignPrior::kMostParameters)
      head.reject(fmt::format("there are more than {} parameters", ForeignPrior::kMostParameters));
    const auto is_timed = [](const ForeignPrior::Row& row) { return row.time_us.has_value(); };
    if (!prior.parameters.empty() && std::ranges::any_of(prior.rows, is_timed))
      priors.push_back(std::move(prior));
  }
  if (priors.empty())
    head.reject("no configuration of whole numbers has a time, so there is nothing to import");
  return priors;
}

}  // namespace ndtune

#include "tuner/exchange/foreign_prior.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace ndtune {
namespace {

using Column = std::optional<std::size_t>;

Column find_column(const ForeignPrior& prior, const std::string& name) {
  auto found = std::ranges::find(prior.parameters, name);
  if (found == prior.parameters.end())
    found = std::ranges::find(prior.parameters, lowercase(name), lowercase);
  if (found == prior.parameters.end()) return std::nullopt;
  return static_cast<std::size_t>(found - prior.parameters.begin());
}

Column local_column(const ForeignPrior& prior, std::size_t d) {
  for (const char* stem : {"block_size_", "local_size_", "work_group_size_"}) {
    if (const Column column = find_column(prior, std::string(stem) + "xyz"[d])) return column;
  }
  return std::nullopt;
}

/// Where each of a kernel's params, and then each length of its local size, is in the rows.
std::vector<Column> columns_for(const ForeignPrior& prior, const Manifest& manifest) {
  const std::vector<Expression>& tied = manifest.stages.front().local;
  std::vector<Column> columns;
  for (const Param& param : manifest.params) {
    Column& column = columns.emplace_back(find_column(prior, param.name));
    for (std::size_t d = 0; d < tied.size() && !column; ++d) {
      if (trim(tied[d].text()) == param.name) column = local_column(prior, d);
    }
  }
  for (std::size_t d = 0; manifest.searches_local() && d < manifest.dimensions(); ++d)
    columns.push_back(local_column(prior, d));
  return columns;
}

bool fits_exactly(const ForeignPrior& prior, const Manifest& manifest,
                  const std::vector<Column>& columns) {
  for (std::size_t i = 0; i < manifest.params.size(); ++i) {
    if (!columns[i] && manifest.params[i].values.size() > 1) return false;
  }
  for (std::size_t column = 0; column < prior.parameters.size(); ++column) {
    const auto differs = [&](const auto& row) {
      return row.values[column] != prior.rows.front().values[column];
    };
    if (std::ranges::count(columns, Column(column)) == 0 &&
        std::ranges::any_of(prior.rows, differs))
      return false;
  }
  return true;
}

std::optional<Config> config_of(const ForeignPrior::Row& row, const Manifest& manifest,
                                const std::vector<Column>& columns) {
  Config config{.params = manifest.reference.params};
  Extent local{1, 1, 1};
  const std::size_t params = config.params.size();
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Column column = columns[i];
    if (!column) continue;
    const auto value = row.values[*column];
    if (!value || (i >= params && (*value < 1 || *value > 65536))) return std::nullopt;
    (i < params ? config.params[i] : local[i - params]) = *value;
  }
  if (!manifest.searches_local()) return config;
  // Kernel Tuner launches groups of 256 where it tunes no block size.
  if (!columns[params]) local[0] = 256;
  config.local = local;
  return config;
}

}  // namespace

void ForeignPrior::thin() {
  if (rows.size() <= kMostRows) return;
  constexpr std::size_t kFastest = kMostRows / 4;
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return row.time_us.value_or(HUGE_VAL); });
  const std::size_t rest = rows.size() - kFastest;
  for (std::size_t i = 1; i < kMostRows - kFastest; ++i)
    std::swap(rows[kFastest + i], rows[kFastest + i * rest / (kMostRows - kFastest)]);
  rows.resize(kMostRows);
}

std::vector<Trial> ForeignPrior::as_trials(const Manifest& manifest) const {
  const std::vector<Column> columns = columns_for(*this, manifest);
  if (std::ranges::none_of(columns, &Column::has_value) ||
      (kernel.empty() && !fits_exactly(*this, manifest, columns))) {
    return {};
  }
  std::map<Config, double> fastest;
  for (const Row& row : rows) {
    if (const auto config = config_of(row, manifest, columns)) {
      double& time = fastest.try_emplace(*config, HUGE_VAL).first->second;
      time = std::min(time, row.time_us.value_or(HUGE_VAL));
    }
  }
  std::vector<Trial> trials;
  trials.reserve(fastest.size());
  for (const auto& [config, time] : fastest)
    trials.push_back(time < HUGE_VAL ? Trial{config, Outcome::ok, time}
                                     : Trial{config, Outcome::refused});
  return trials;
}

Json write_prior(const ForeignPrior& prior) {
  Json rows = Json::array();
  for (const ForeignPrior::Row& row : prior.rows) {
    Json& json = rows.emplace_back();
    for (const auto& value : row.values) json.push_back(value ? Json(*value) : Json());
    json.push_back(row.time_us ? Json(*row.time_us) : Json());
  }
  return {{"kernel", prior.kernel},
          {"device", prior.device},
          {"size", prior.size},
          {"parameters", prior.parameters},
          {"rows", std::move(rows)}};
}

ForeignPrior read_prior(const Field& field) {
  ForeignPrior prior{field["kernel"].text(), field["device"].text()};
  for (const Field& length : field["size"].items(0, kMostSizeVariables))
    prior.size.push_back(length.integer(0));
  for (const Field& name : field["parameters"].items(1, ForeignPrior::kMostParameters))
    prior.parameters.push_back(name.text());
  const std::size_t count = prior.parameters.size();
  for (const Field& item : field["rows"].items(1, ForeignPrior::kMostRows)) {
    ForeignPrior::Row& row = prior.rows.emplace_back();
    const std::vector<Field> cells = item.items(count + 1, count + 1);
    for (std::size_t i = 0; i < count; ++i)
      row.values.push_back(cells[i].json().is_null() ? std::nullopt
                                                     : std::optional(cells[i].integer()));
    if (cells.back().json().is_null()) continue;
    row.time_us = cells.back().number();
    if (row.time_us <= 0) cells.back().reject("a time must be above zero");
  }
  return prior;
}

}  // namespace ndtune

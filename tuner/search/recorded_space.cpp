#include "tuner/search/recorded_space.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "tuner/base/error.h"
#include "tuner/base/text.h"

namespace ndtune {
namespace {

constexpr std::size_t kMostRows = 1'000'000;
constexpr std::size_t kMostColumns = 64;

/// Cells hold only names and numbers, so quotes can hide no separator that is valid here.
std::vector<std::string_view> cells_of(std::string_view line, char separator) {
  std::vector<std::string_view> cells = split(line, separator);
  for (std::string_view& cell : cells) {
    cell = trim(cell);
    if (cell.size() > 1 && cell.front() == '"' && cell.back() == '"')
      cell = trim(cell.substr(1, cell.size() - 2));
  }
  return cells;
}

std::optional<double> read_time(std::string_view cell, const std::string& place) {
  if (cell.empty()) return std::nullopt;
  double time = 0;
  const auto [stop, error] = std::from_chars(cell.begin(), cell.end(), time);
  if (error != std::errc{} || stop != cell.end() || !(time > 0) || !std::isfinite(time)) {
    fail("{}: time_ms is {}; write a positive number such as 1.25, or nothing for a failure", place,
         quote(cell));
  }
  return time;
}

Prior::value_type read_row(const std::vector<std::string>& heading,
                           const std::vector<std::string_view>& cells, const std::string& place) {
  Point point;
  std::optional<double> time;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (heading[i] == "time_ms") time = read_time(cells[i], place);
    if (heading[i].empty() || heading[i] == "time_ms" || heading[i] == "compile_ms") continue;
    const auto value = parse_integer(cells[i]);
    if (!value) fail("{}: {} is {}; write a whole number", place, heading[i], quote(cells[i]));
    point.push_back(*value);
  }
  return {point, time};
}

}  // namespace

RecordedSpace RecordedSpace::parse(std::string_view csv, const std::string& origin) {
  if (csv.starts_with("\x1F\x8B")) fail("{} is compressed; unpack it with gunzip first", origin);
  if (csv.starts_with("\xEF\xBB\xBF")) csv.remove_prefix(3);
  RecordedSpace recorded;
  std::vector<std::string> heading;
  char separator = ',';
  for (std::size_t number = 0; const std::string_view line :
                               split(csv, csv.find('\n') == std::string_view::npos ? '\r' : '\n')) {
    const std::string place = fmt::format("{}:{}", origin, ++number);
    if (line.find_first_not_of(",; \t\r\"") == std::string_view::npos) continue;
    if (heading.empty()) {
      if (const auto at = line.find_first_of(",;\t"); at != std::string_view::npos)
        separator = line[at];
      std::ranges::transform(cells_of(line, separator), std::back_inserter(heading), lowercase);
      for (const std::string_view name : heading) {
        if (!name.empty() && name != "time_ms" && name != "compile_ms")
          recorded.names.emplace_back(name);
      }
      if (std::ranges::count(heading, "time_ms") != 1 || recorded.names.empty() ||
          heading.size() > kMostColumns) {
        fail("{}: the first line must name up to {} columns, in UTF-8: the parameters and time_ms",
             place, kMostColumns);
      }
      continue;
    }
    const std::vector<std::string_view> cells = cells_of(line, separator);
    if (cells.size() != heading.size())
      fail("{}: {} cells under {} headings", place, cells.size(), heading.size());
    if (recorded.rows.size() == kMostRows)
      fail(Fault::too_large, "{} has over {} rows", origin, kMostRows);
    recorded.rows.push_back(read_row(heading, cells, place));
  }
  if (recorded.rows.empty()) fail("{} has no rows", origin);
  return recorded;
}

Space RecordedSpace::space() const {
  Space space;
  std::vector<std::set<std::int64_t>> values(names.size());
  for (const auto& [point, time] : rows) {
    for (std::size_t i = 0; i < point.size(); ++i) values[i].insert(point[i]);
    space.points.push_back(point);
  }
  for (const auto& axis : values) space.axes.push_back({{axis.begin(), axis.end()}});
  return space;
}

Prior RecordedSpace::as_prior_for(const std::vector<std::string>& order,
                                  const std::string& origin) const {
  if (!std::ranges::is_permutation(names, order)) {
    fail("{} has the parameters {}, and a prior needs those of the space: {}", origin,
         fmt::join(names, ", "), fmt::join(order, ", "));
  }
  Prior prior = rows;
  for (std::size_t to = 0; to < order.size(); ++to) {
    const auto from = static_cast<std::size_t>(std::ranges::find(names, order[to]) - names.begin());
    for (std::size_t row = 0; row < rows.size(); ++row)
      prior[row].first[to] = rows[row].first[from];
  }
  return prior;
}

}  // namespace ndtune

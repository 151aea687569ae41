#include "server/cli/display.h"

#include <fmt/format.h>

#include <algorithm>

namespace ndtune {
namespace {

std::size_t width_of(const std::string& text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0) != 0x80; }));
}

std::string show_members(const NamedValues& values, std::string_view between,
                         std::string_view separator) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : values)
    parts.push_back(fmt::format("{}{}{}", name, between, value));
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string show_scalars(const AnswerDocument& answer) {
  std::vector<std::string> parts;
  parts.reserve(answer.values.size());
  for (const auto& [name, value] : answer.values)
    parts.push_back(name + "=" + write_scalar_value(value).dump());
  return fmt::format("{}", fmt::join(parts, " "));
}

std::string show_extent(const std::optional<Size>& extent) {
  return extent ? fmt::format("{}", fmt::join(*extent, "x")) : "the driver's";
}

}  // namespace

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 0x7F; }, '?');
  return text;
}

void print_table(const std::vector<Row>& rows, std::FILE* stream) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line += row[i] + std::string(widths[i] + 2 - width_of(row[i]), ' ');
    fmt::print(stream, "{}\n", printable(line.erase(line.find_last_not_of(' ') + 1)));
  }
}

void print_json(const Json& json) { fmt::print("{}\n", dump_json(json, 2)); }

std::string show_time(double microseconds) {
  if (microseconds < 999.5) return fmt::format("{:.3g} us", microseconds);
  return microseconds < 999'500 ? fmt::format("{:.3g} ms", microseconds / 1e3)
                                : fmt::format("{:.3g} s", microseconds / 1e6);
}

std::string show_size(const NamedValues& size) { return show_members(size, ":", ","); }

std::string show_outcomes(const OutcomeCounts& counts) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] != 0) parts.push_back(fmt::format("{} {}", counts[i], kOutcomeNames[i]));
  }
  return parts.empty() ? "no trials" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string show_settings(const AnswerDocument& answer) {
  return describe_named_config({answer.params, answer.launches.front().local, answer.variant});
}

void print_answer(const AnswerDocument& answer) {
  std::vector<Row> rows{
      {"kernel", answer.kernel},
      {"device", answer.device},
      {"size", show_size(answer.size)},
      {"match",
       fmt::format("{}, {}{}{}", match_name(answer.match),
                   answer.verified ? "verified" : "not verified at this size",
                   answer.stale ? ", from another driver" : "", answer.pinned ? ", pinned" : "")},
      {"options", answer.options}};
  for (const AnswerDocument::Stage& launch : answer.launches) {
    rows.push_back({"launch", fmt::format("{}: global {}, local {}", launch.entry,
                                          show_extent(launch.global), show_extent(launch.local))});
  }
  if (!answer.counts.empty()) rows.push_back({"counts", show_members(answer.counts, "=", " ")});
  if (!answer.values.empty()) rows.push_back({"values", show_scalars(answer)});
  if (const auto& measured = answer.measured) {
    rows.push_back(
        {"measured", fmt::format("{} against the default's {}, at {}, on {}",
                                 show_time(measured->time_us), show_time(measured->default_time_us),
                                 show_size(measured->size), format_timestamp(measured->at))});
  }
  if (!answer.warning.empty()) rows.push_back({"warning", answer.warning});
  if (answer.unrewritten) rows.push_back({"unrewritten", *answer.unrewritten});
  if (answer.code) rows.push_back({"code", "rewritten; --json prints it"});
  print_table(rows);
}

}  // namespace ndtune

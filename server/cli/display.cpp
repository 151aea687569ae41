#include "server/cli/display.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/model/settings.h"

namespace ndtune {
namespace {

std::size_t width_of(const std::string& text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0) != 0x80; }));
}

std::string show_members(const Json& object, std::string_view between, std::string_view separator) {
  std::vector<std::string> parts;
  for (const auto& member : object.items())
    parts.push_back(fmt::format("{}{}{}", member.key(), between, member.value().dump()));
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string show_extent(const Json& extent) {
  return extent.is_null() ? "the driver's" : fmt::format("{}", fmt::join(extent.get<Size>(), "x"));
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

std::string show_size(const Json& size) { return show_members(size, ":", ","); }

std::string show_outcomes(const Json& counts) {
  std::vector<std::string> parts;
  for (const auto& count : counts.items()) {
    if (count.value() != 0) parts.push_back(count.value().dump() + " " + count.key());
  }
  return parts.empty() ? "no trials" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string show_settings(const Json& answer) {
  Json config = {{"params", answer.at("params")},
                 {"local", answer.at("launches").at(0).at("local")}};
  if (answer.contains("rewrite")) config["rewrite"] = answer.at("rewrite");
  return describe_config(config);
}

void print_answer(const Json& answer) {
  const auto text = [&](const char* key) { return answer.at(key).get<std::string>(); };
  std::vector<Row> rows{
      {"kernel", text("kernel")},
      {"device", text("device")},
      {"size", show_size(answer.at("size"))},
      {"match", text("match") +
                    (answer.at("verified") == true ? ", verified" : ", not verified at this size") +
                    (answer.at("stale") == true ? ", from another driver" : "") +
                    (answer.contains("pinned") ? ", pinned" : "")},
      {"options", text("options")}};
  for (const Json& launch : answer.at("launches")) {
    rows.push_back(
        {"launch", fmt::format("{}: global {}, local {}", launch.at("entry").get<std::string>(),
                               show_extent(launch.at("global")), show_extent(launch.at("local")))});
  }
  for (const char* key : {"counts", "values"}) {
    if (answer.contains(key) && !answer.at(key).empty())
      rows.push_back({key, show_members(answer.at(key), "=", " ")});
  }
  if (const Json& measured = answer.at("measured"); !measured.is_null()) {
    rows.push_back(
        {"measured",
         fmt::format("{} against the default's {}, at {}, on {}", show_time(measured.at("time_us")),
                     show_time(measured.at("default_time_us")), show_size(measured.at("size")),
                     measured.at("at").get<std::string>())});
  }
  for (const char* key : {"warning", "unrewritten"}) {
    if (answer.contains(key)) rows.push_back({key, text(key)});
  }
  if (answer.contains("code")) rows.push_back({"code", "rewritten; --json prints it"});
  print_table(rows);
}

}  // namespace ndtune

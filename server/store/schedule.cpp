#include "server/store/schedule.h"

#include <ctime>

#include "tuner/base/error.h"

namespace ndtune {
namespace {

/// Negative if the text is no time of day.
int minutes_of(std::string_view text) {
  const auto parts = split(trim(text), ':');
  if (parts.size() != 2 || parts[1].size() != 2) return -1;
  const std::int64_t hour = parse_integer(parts[0]).value_or(-1);
  const std::int64_t minute = parse_integer(parts[1]).value_or(-1);
  if (hour < 0 || hour > 24 || minute < 0 || minute > (hour == 24 ? 0 : 59)) return -1;
  return static_cast<int>(hour * 60 + minute);
}

}  // namespace

Window::Window(std::string text) : text_(std::move(text)) {
  if (text_.empty()) return;
  const auto ends = split(text_, '-');
  start_ = minutes_of(ends.front());
  end_ = minutes_of(ends.back());
  if (ends.size() != 2 || start_ < 0 || end_ < 0 || start_ == end_) {
    fail("the window {} is not two times of day; write it like 22:00-05:30", quote(text_));
  }
}

bool Window::contains(Timestamp at) const {
  const std::time_t seconds = at.time_since_epoch().count();
  std::tm local{};
  if (localtime_r(&seconds, &local) == nullptr) return false;
  const int minute = local.tm_hour * 60 + local.tm_min;
  return start_ < end_ ? start_ <= minute && minute < end_ : start_ <= minute || minute < end_;
}

std::optional<Seconds> parse_interval(std::string_view text) {
  if (text == "off") return std::nullopt;
  const Seconds every = parse_duration(text);
  if (every < Seconds(1)) fail("the interval {} is too short; the least is 1s", quote(text));
  return every;
}

Json write_schedule_document(const ScheduleDocument& document) {
  const auto text_or_null = [](const std::string& text) {
    return text.empty() ? Json() : Json(text);
  };
  return {{"kernel", text_or_null(document.kernel)},
          {"device", text_or_null(document.device)},
          {"every", document.every},
          {"window", text_or_null(document.window)}};
}

ScheduleDocument read_schedule_document(const Field& field) {
  const Field every = field["every"];
  return {field.text_or("kernel", ""), field.text_or("device", ""),
          every.json().is_number() ? every.json().dump() : every.text(),
          field.text_or("window", "")};
}

ScheduleDocument describe_schedule(const Schedule& schedule) {
  return {schedule.kernel, schedule.device,
          schedule.every ? format_duration(*schedule.every) : "off", schedule.window.text()};
}

Schedule parse_schedule(const ScheduleDocument& document) {
  return {document.kernel, document.device, parse_interval(document.every),
          Window(document.window)};
}

const Schedule* schedule_for(const std::vector<Schedule>& schedules, const std::string& kernel,
                             const std::string& device) {
  const Schedule* best = nullptr;
  const auto rank = [](const Schedule& s) {
    return std::pair(!s.kernel.empty(), !s.device.empty());
  };
  for (const Schedule& schedule : schedules) {
    if ((schedule.kernel.empty() || schedule.kernel == kernel) &&
        (schedule.device.empty() || schedule.device == device) &&
        (best == nullptr || rank(schedule) > rank(*best))) {
      best = &schedule;
    }
  }
  return best;
}

void save_schedule(Sql& sql, const Schedule& schedule) {
  execute(sql, "INSERT OR REPLACE INTO schedules VALUES (?, ?, nullif(?, 0), ?)", schedule.kernel,
          schedule.device, schedule.every.value_or(Seconds(0)).count(), schedule.window.text());
}

bool remove_schedule(Sql& sql, const std::string& kernel, const std::string& device) {
  return execute(sql, "DELETE FROM schedules WHERE kernel = ? AND device = ?", kernel, device) > 0;
}

std::vector<Schedule> load_schedules(Sql& sql) {
  std::vector<Schedule> schedules;
  for (auto row = select(sql, "SELECT * FROM schedules ORDER BY kernel, device");
       row.executeStep();) {
    schedules.push_back(
        {row.getColumn(0).getString(), row.getColumn(1).getString(),
         row.isColumnNull(2) ? std::nullopt : std::optional(Seconds(row.getColumn(2).getDouble())),
         Window(row.getColumn(3).getString())});
  }
  return schedules;
}

}  // namespace ndtune

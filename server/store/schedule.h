#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/store/database.h"

namespace ndtune {

/// A daily span of local time, which may pass midnight.
class Window {
 public:
  /// Reads 22:00-05:30. Empty means all day. Throws InputError.
  explicit Window(std::string text = {});

  [[nodiscard]] bool contains(Timestamp at) const;
  [[nodiscard]] const std::string& text() const { return text_; }
  bool operator==(const Window&) const = default;

 private:
  std::string text_;
  int start_ = 0;  ///< minutes past midnight
  int end_ = 0;
};

/// How often results are measured again. An empty kernel or device means all of them.
struct Schedule {
  std::string kernel;
  std::string device;
  std::optional<Seconds> every;  ///< empty: never
  Window window = Window();
};

/// A schedule as it is written in `/schedules` and in exports. Empty texts are null there.
struct ScheduleDocument {
  std::string kernel;
  std::string device;
  std::string every;
  std::string window;
};

Json write_schedule_document(const ScheduleDocument& document);
/// `every` may also be a number of seconds. Throws InputError.
ScheduleDocument read_schedule_document(const Field& field);

ScheduleDocument describe_schedule(const Schedule& schedule);
/// Throws InputError.
Schedule parse_schedule(const ScheduleDocument& document);

/// A duration of at least a second, or `off`. Throws InputError.
std::optional<Seconds> parse_interval(std::string_view text);

/// The most specific one that applies, where the kernel counts for more than the device.
const Schedule* schedule_for(const std::vector<Schedule>& schedules, const std::string& kernel,
                             const std::string& device);

void save_schedule(Sql& sql, const Schedule& schedule);
bool remove_schedule(Sql& sql, const std::string& kernel, const std::string& device);
std::vector<Schedule> load_schedules(Sql& sql);

}  // namespace ndtune

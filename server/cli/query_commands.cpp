// The commands that are one call of the REST interface.

#include <fmt/format.h>

#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "server/cli/session.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

Json call(const Arguments& arguments, const Request& request) {
  return Session(arguments, false).call(request);
}

Request about_result(const char* method, const char* path, const Arguments& arguments) {
  return {method,
          path,
          {{"kernel", arguments.kernel}, {"device", arguments.device}, {"size", arguments.size}}};
}

void show_answer(const Arguments& arguments, const Request& request) {
  const Json answer = call(arguments, request);
  arguments.json ? print_json(answer) : print_answer(answer);
}

void show_list(const Arguments& arguments, const Json& list, Row heading,
               const std::function<Row(const Json&)>& row_of) {
  std::vector<Row> rows{std::move(heading)};
  std::ranges::transform(list, std::back_inserter(rows), row_of);
  arguments.json ? print_json(list) : print_table(rows);
}

std::string text_or(const Json& value, const char* fallback) {
  return value.is_null() ? fallback : value.get<std::string>();
}

}  // namespace

void devices_command(const Arguments& arguments) {
  const Json devices = call(arguments, {"GET", "/devices"});
  show_list(arguments, devices, {"id", "type", "name", "platform", "driver", "present"},
            [](const Json& device) {
              return Row{device.at("id"),     device.at("type"),
                         device.at("name"),   device.at("platform"),
                         device.at("driver"), std::to_string(device.at("instances").size())};
            });
  if (devices.empty())
    fmt::print(
        stderr,
        "there is no OpenCL device; install a driver, such as pocl-opencl-icd for the CPU\n");
}

void get_command(const Arguments& arguments) {
  Request request = about_result("GET", "/tune", arguments);
  if (arguments.rewrite) request.query["rewrite"] = "1";
  show_answer(arguments, request);
}
void pin_command(const Arguments& arguments) {
  show_answer(arguments, about_result("PUT", "/results/pin", arguments));
}
void unpin_command(const Arguments& arguments) {
  show_answer(arguments, about_result("DELETE", "/results/pin", arguments));
}

void rollback_command(const Arguments& arguments) {
  Request request = about_result("POST", "/results/rollback", arguments);
  request.query["to"] = arguments.entry;
  show_answer(arguments, request);
}

void history_command(const Arguments& arguments) {
  Request request = about_result("GET", "/results/history", arguments);
  request.query["limit"] = "1000";
  show_list(arguments, call(arguments, request),
            {"entry", "at", "cause", "size", "winner", "time", "driver"}, [](const Json& entry) {
              const Json& result = entry.at("result");
              const Json& finalists = result.at("finalists");
              return Row{entry.at("id").dump(),
                         entry.at("at"),
                         entry.at("cause"),
                         show_size(result.at("size")),
                         finalists.empty() ? "none" : describe_config(finalists[0]),
                         finalists.empty() ? "" : show_time(finalists[0].at("time_us")),
                         result.at("driver")};
            });
}

void schedule_command(const Arguments& arguments) {
  Request request{"GET", "/schedules"};
  if (arguments.remove) {
    request = {
        "DELETE", "/schedules", {{"kernel", arguments.kernel}, {"device", arguments.device}}};
  } else if (!arguments.every.empty()) {
    request.method = "PUT";
    request.body = dump_json({{"kernel", arguments.kernel},
                              {"device", arguments.device},
                              {"every", arguments.every},
                              {"window", arguments.window}});
  }
  show_list(arguments, call(arguments, request), {"kernel", "device", "every", "window"},
            [](const Json& schedule) {
              return Row{text_or(schedule.at("kernel"), "all"),
                         text_or(schedule.at("device"), "all"), schedule.at("every"),
                         text_or(schedule.at("window"), "any time")};
            });
}

}  // namespace ndtune

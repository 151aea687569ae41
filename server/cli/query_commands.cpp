// The commands that are one call of the REST interface.

#include <fmt/format.h>

#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "server/cli/session.h"
#include "server/http/documents.h"

namespace ndtune {
namespace {

/// Where a query goes, and how its reply is printed.
struct QueryArguments {
  StateOrDaemon where;
  bool json = false;
};

struct ResultArguments {
  QueryArguments query;
  ResultSelector result;
};

struct GetArguments {
  ResultArguments of;
  bool rewrite = false;
};

struct RollbackArguments {
  ResultArguments of;
  std::string entry;
};

struct ScheduleArguments {
  QueryArguments query;
  ScheduleDocument schedule;
  bool remove = false;
};

void add_result_flags(Command& command, ResultArguments& arguments) {
  command.add_client_flags(arguments.query.where, arguments.query.json);
  command.add_selector(arguments.result);
}

Request about_result(const char* method, const char* path, const ResultSelector& result) {
  return {
      method, path, {{"kernel", result.kernel}, {"device", result.device}, {"size", result.size}}};
}

// With --json a reply is printed as it came, with any fields that a newer daemon has added.

void show_answer(const QueryArguments& query, const Request& request) {
  const Json answer = Session(query.where, false).call(request);
  query.json ? print_json(answer) : print_answer(read_answer_document(reply_field(answer)));
}

/// Returns the length of the list.
std::size_t show_list(const QueryArguments& query, const Request& request, Row heading,
                      Row (*row_of)(const Field&)) {
  const Json list = Session(query.where, false).call(request);
  std::vector<Row> rows{std::move(heading)};
  std::ranges::transform(reply_field(list).items(), std::back_inserter(rows), row_of);
  query.json ? print_json(list) : print_table(rows);
  return list.size();
}

Row device_row(const Field& item) {
  const DeviceDocument listed = read_device_document(item);
  const Device& device = listed.device;
  return {device.id,       device.type,   device.name,
          device.platform, device.driver, std::to_string(listed.instances.size())};
}

Row history_row(const Field& item) {
  const HistorySummary entry = read_history_summary(item);
  return {std::to_string(entry.id),
          format_timestamp(entry.at),
          entry.cause,
          show_size(entry.size),
          entry.winner ? describe_named_config(*entry.winner) : "none",
          entry.winner ? show_time(entry.time_us) : "",
          entry.driver};
}

Row schedule_row(const Field& item) {
  const auto text_or = [](const std::string& text, const char* fallback) {
    return text.empty() ? fallback : text;
  };
  const ScheduleDocument schedule = read_schedule_document(item);
  return {text_or(schedule.kernel, "all"), text_or(schedule.device, "all"), schedule.every,
          text_or(schedule.window, "any time")};
}

void devices_command(const QueryArguments& query) {
  if (show_list(query, {"GET", "/devices"}, {"id", "type", "name", "platform", "driver", "present"},
                device_row) > 0)
    return;
  fmt::print(stderr,
             "there is no OpenCL device; install a driver, such as pocl-opencl-icd for the CPU\n");
}

void get_command(const GetArguments& arguments) {
  Request request = about_result("GET", "/tune", arguments.of.result);
  if (arguments.rewrite) request.query["rewrite"] = "1";
  show_answer(arguments.of.query, request);
}

void pin_command(const ResultArguments& arguments) {
  show_answer(arguments.query, about_result("PUT", "/results/pin", arguments.result));
}

void unpin_command(const ResultArguments& arguments) {
  show_answer(arguments.query, about_result("DELETE", "/results/pin", arguments.result));
}

void rollback_command(const RollbackArguments& arguments) {
  Request request = about_result("POST", "/results/rollback", arguments.of.result);
  request.query["to"] = arguments.entry;
  show_answer(arguments.of.query, request);
}

void history_command(const ResultArguments& arguments) {
  Request request = about_result("GET", "/results/history", arguments.result);
  request.query["limit"] = std::to_string(kLargestPage);
  show_list(arguments.query, request, {"entry", "at", "cause", "size", "winner", "time", "driver"},
            history_row);
}

void schedule_command(const ScheduleArguments& arguments) {
  const ScheduleDocument& schedule = arguments.schedule;
  Request request{"GET", "/schedules"};
  if (arguments.remove) {
    request = {"DELETE", "/schedules", {{"kernel", schedule.kernel}, {"device", schedule.device}}};
  } else if (!schedule.every.empty()) {
    request.method = "PUT";
    request.body = dump_json(write_schedule_document(schedule));
  }
  show_list(arguments.query, request, {"kernel", "device", "every", "window"}, schedule_row);
}

}  // namespace

void declare_devices(CommandLine& line) {
  Command command = line.add("devices", "List the OpenCL devices and their ids");
  auto& arguments = command.runs(devices_command);
  command.add_client_flags(arguments.where, arguments.json);
}

void declare_get(CommandLine& line) {
  Command command = line.add("get", "Print the launch that GET /tune would give");
  auto& arguments = command.runs(get_command);
  add_result_flags(command, arguments.of);
  command.add_switch("--rewrite", arguments.rewrite,
                     "Allow a rewritten source with more work per item");
}

void declare_history(CommandLine& line) {
  Command command = line.add("history", "List every change of winner");
  auto& arguments = command.runs(history_command);
  add_result_flags(command, arguments);
}

void declare_pin(CommandLine& line) {
  Command command = line.add("pin", "Keep the current winner through retunes");
  auto& arguments = command.runs(pin_command);
  add_result_flags(command, arguments);
}

void declare_unpin(CommandLine& line) {
  Command command = line.add("unpin", "Let retunes replace the winner again");
  auto& arguments = command.runs(unpin_command);
  add_result_flags(command, arguments);
}

void declare_rollback(CommandLine& line) {
  Command command = line.add("rollback", "Go back to an earlier winner, and pin it");
  auto& arguments = command.runs(rollback_command);
  add_result_flags(command, arguments.of);
  command.add("--to", arguments.entry,
              "An entry of `ndtune history` (default: the previous winner)");
}

void declare_schedule(CommandLine& line) {
  Command command = line.add("schedule", "List, set or remove retuning schedules");
  auto& arguments = command.runs(schedule_command);
  ScheduleDocument& schedule = arguments.schedule;
  command.add_client_flags(arguments.query.where, arguments.query.json);
  command.add("name", schedule.kernel, "A kernel (default: all)");
  command.add_device(schedule.device, "all");
  const Flag every =
      command.add("--every", schedule.every, "Such as 12h, or off").value_name("TIME");
  command.add("--window", schedule.window, "Start only between these local times")
      .value_name("HH:MM-HH:MM")
      .needs(every);
  command.add_switch("--remove", arguments.remove, "Remove this schedule").excludes(every);
}

}  // namespace ndtune

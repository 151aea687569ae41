#include "server/http/call.h"
#include "tuner/base/error.h"

namespace ndtune::routes {
namespace {

std::string device_of(const Call& call, const std::string& selector) {
  return selector.empty() ? selector : call.service.catalog().device(selector).id;
}

std::vector<Schedule> visible_schedules(const Call& call) {
  return call.service.database().read([&](Sql& sql) {
    std::vector<Schedule> schedules = load_schedules(sql);
    if (!call.has_token)
      std::erase_if(schedules, [&](const Schedule& s) { return is_captured(sql, s.kernel); });
    return schedules;
  });
}

}  // namespace

Response get_schedules(const Call& call) {
  Json list = Json::array();
  for (const Schedule& schedule : visible_schedules(call))
    list.push_back(write_schedule_document(describe_schedule(schedule)));
  return reply(call.page_of(list));
}

Response put_schedule(const Call& call) {
  const Json json = call.body();
  const Field body(json, "the request");
  body.allow({"kernel", "device", "every", "window"});
  ScheduleDocument document = read_schedule_document(body);
  document.device = device_of(call, document.device);
  const Schedule schedule = parse_schedule(document);
  if (!schedule.kernel.empty()) {
    call.service.offer_bundled(schedule.kernel);
    std::ignore = call.service.catalog().kernel(schedule.kernel);
  }
  call.service.database().write([&](Sql& sql) { save_schedule(sql, schedule); });
  return get_schedules(call);
}

Response delete_schedule(const Call& call) {
  const std::string device = device_of(call, call.text("device"));
  call.service.database().write([&](Sql& sql) {
    if (remove_schedule(sql, call.text("kernel"), device)) return;
    fail(Fault::not_found,
         "there is no schedule for just that kernel and device; list them with `ndtune schedule`");
  });
  return get_schedules(call);
}

}  // namespace ndtune::routes

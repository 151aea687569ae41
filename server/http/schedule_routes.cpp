#include "server/http/call.h"
#include "tuner/base/error.h"

namespace ndtune::routes {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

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
  for (const Schedule& schedule : visible_schedules(call)) {
    list.push_back({{"kernel", text_or_null(schedule.kernel)},
                    {"device", text_or_null(schedule.device)},
                    {"every", schedule.every ? format_duration(*schedule.every) : "off"},
                    {"window", text_or_null(schedule.window.text())}});
  }
  return reply(call.page_of(list));
}

Response put_schedule(const Call& call) {
  const Json json = call.body();
  const Field body(json, "the request");
  body.allow({"kernel", "device", "every", "window"});
  const Field every = body["every"];
  const Schedule schedule{
      .kernel = body.text_or("kernel", ""),
      .device = device_of(call, body.text_or("device", "")),
      .every = parse_interval(every.json().is_number() ? every.json().dump() : every.text()),
      .window = Window(body.text_or("window", ""))};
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

#include "embedded/openapi.h"
#include "server/http/call.h"
#include "tuner/model/settings.h"

namespace ndtune::routes {

namespace {

Response look_up(const Call& call, std::optional<Answer::Match>& match) {
  const auto table = call.table();
  const Kernel& kernel = table->kernel();
  const bool wanted = call.flag("rewrite", false);
  const bool allowed = call.has_token || kernel.manifest.public_source;
  const Answer answer = table->answer(parse_size(call.text("size"), kernel.manifest),
                                      wanted && allowed ? Sources::any : Sources::own);
  match = answer.match;
  call.service.demand().note(*table, answer);
  AnswerDocument document = table->describe(answer);
  if (wanted && answer.config.is_own_source()) {
    document.unrewritten =
        allowed || !kernel.unrewritten.empty()
            ? table->why_unrewritten(answer)
            : R"(the code holds the source, so it needs the token or "public": true)";
  }
  return call.cacheable(write_answer_document(std::move(document)));
}

}  // namespace

Response get_tune(const Call& call) {
  const auto start = std::chrono::steady_clock::now();
  std::optional<Answer::Match> match;
  const auto count = [&] {
    call.service.counters().count_lookup(match, std::chrono::steady_clock::now() - start);
  };
  try {
    Response response = look_up(call, match);
    count();
    return response;
  } catch (...) {
    count();
    throw;
  }
}

Response get_health(const Call& call) {
  HealthDocument health{NDTUNE_VERSION, call.service.trouble()};
  if (!health.trouble.empty() && !call.has_token)
    health.trouble = "nothing can be stored; the daemon's log says why";
  return reply(write_health_document(health));
}

Response get_openapi(const Call& /*call*/) {
  return {200, std::string(embedded::openapi().front().content)};
}

Response get_devices(const Call& call) {
  const auto devices = call.service.catalog().devices();
  const Inventory inventory = call.service.inventory();
  Json list = Json::array();
  for (const auto* group : {&devices->present, &devices->absent}) {
    for (const Device& device : *group) {
      DeviceDocument listed{device, group == &devices->present, {}};
      for (const Instance& instance : inventory.instances) {
        if (instance.device.id == device.id) listed.instances.push_back(instance.physical);
      }
      list.push_back(write_device_document(listed));
    }
  }
  return reply(call.page_of(list));
}

}  // namespace ndtune::routes

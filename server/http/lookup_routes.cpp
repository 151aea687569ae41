#include "server/http/call.h"
#include "tuner/spec/settings.h"

namespace ndtune::routes {

Response get_tune(const Call& call) {
  std::ignore = call.flag("rewrite", false);
  const auto table = call.table();
  const Answer answer = table->answer(parse_size(call.text("size"), table->kernel().manifest));
  call.service.demand().note(*table, answer);
  return call.cacheable(table->write_answer(answer));
}

Response get_health(const Call& /*call*/) {
  return reply({{"status", "ok"}, {"version", NDTUNE_VERSION}});
}

Response get_devices(const Call& call) {
  const auto devices = call.service.catalog().devices();
  const Inventory inventory = call.service.inventory();
  Json list = Json::array();
  for (const auto* group : {&devices->present, &devices->absent}) {
    for (const Device& device : *group) {
      Json& json = list.emplace_back(write_device(device));
      json["present"] = group == &devices->present;
      json["instances"] = Json::array();
      for (const Instance& instance : inventory.instances) {
        if (instance.device.id == device.id) json["instances"].push_back(instance.physical);
      }
    }
  }
  return reply(list);
}

}  // namespace ndtune::routes

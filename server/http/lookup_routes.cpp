#include "server/http/call.h"
#include "tuner/spec/settings.h"

namespace ndtune::routes {

Response get_tune(const Call& call) {
  const auto table = call.table();
  const Kernel& kernel = table->kernel();
  const bool wanted = call.flag("rewrite", false);
  const bool allowed = call.has_token || kernel.manifest.public_source;
  const Answer answer = table->answer(parse_size(call.text("size"), kernel.manifest),
                                      wanted && allowed ? kernel.rewriting.hash : "");
  call.service.demand().note(*table, answer);
  Json json = table->write_answer(answer);
  if (wanted && !answer.config.rewrite) {
    json["unrewritten"] =
        allowed || kernel.rewriting.hash.empty()
            ? table->why_unrewritten(answer)
            : R"(the code holds the source, so it needs the token or "public": true)";
  }
  return call.cacheable(json);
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

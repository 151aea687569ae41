#include "server/http/call.h"
#include "tuner/lookup/export.h"

namespace ndtune::routes {

Response get_captures(const Call& call) {
  Catalog& catalog = call.service.catalog();
  std::vector<std::shared_ptr<const ResultTable>> tables;
  for (const Registration& registration : catalog.registrations()) {
    if (registration.origin != Origin::captured) continue;
    for (const Device& device : catalog.devices()->all())
      tables.push_back(catalog.table(catalog.kernel(registration.name), device));
  }
  return reply(write_export(tables, true));
}

Response delete_captures(const Call& call) {
  return reply(write_forgotten(call.service.erase_captured()));
}

}  // namespace ndtune::routes

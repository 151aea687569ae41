#include "server/http/call.h"

#include "tuner/base/error.h"
#include "tuner/model/device_model.h"

namespace ndtune {

std::string Call::text(const std::string& key) const {
  const auto found = request.query.find(key);
  return found == request.query.end() ? "" : found->second;
}

std::string Call::required(const std::string& key) const {
  std::string value = text(key);
  if (value.empty()) fail("the query lacks \"{0}\"; add {0}=...", key);
  return value;
}

std::int64_t Call::integer(const std::string& key, std::int64_t fallback, std::int64_t most) const {
  if (text(key).empty()) return fallback;
  const std::int64_t value = parse_integer(text(key)).value_or(-1);
  if (value < 0 || value > most)
    fail("{} must be a whole number from 0 to {}, not {}", key, most, quote(text(key)));
  return value;
}

bool Call::flag(const std::string& key, bool fallback) const {
  if (text(key) == "true" || text(key) == "false") return text(key) == "true";
  return integer(key, fallback ? 1 : 0, 1) == 1;
}

std::shared_ptr<const ResultTable> Call::table() const {
  const std::string kernel = required("kernel");
  service.offer_bundled(kernel);
  auto found = service.catalog().table(kernel, text("device"));
  require_right_to(found->kernel());
  return found;
}

void Call::use_callers_id(Json& document) const {
  const std::string id = text("device");
  Json& devices = document.at("devices");
  if (id.empty() || devices.empty() || devices[0].at("id") == id) return;
  const auto device = known_as(read_device(Field(devices[0], "a device")), id);
  if (!device) return;
  devices[0] = write_device(*device);
  for (Json& kernel : document.at("kernels")) {
    if (Json& results = kernel.at("results"); !results.empty())
      results = Json::object({{id, std::move(results.front())}});
  }
}

void Call::require_right_to(const Kernel& kernel) const {
  if (!may_see(kernel))
    fail(Fault::unauthorized, "{} was recorded from an app, so this needs the token",
         kernel.manifest.name);
}

Response Call::cacheable(const Json& json) const {
  Response response = reply(json);
  response.etag = fmt::format("\"{:016x}\"", std::hash<std::string>()(response.body));
  if (request.if_none_match.find(response.etag) != std::string::npos) {
    response.status = 304;
    response.body.clear();
  }
  return response;
}

}  // namespace ndtune

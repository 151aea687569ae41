// The dashboard, and the lists that it and `ndtune report` are drawn from.

#include "server/http/call.h"
#include "server/http/web_page.h"
#include "server/store/overview_rows.h"
#include "server/store/trial_rows.h"
#include "tuner/base/error.h"
#include "tuner/model/settings.h"

namespace ndtune::routes {
namespace {

Page page_of(const Call& call) { return {call.integer("offset", 0), call.page_size()}; }

/// The params that change how many items are launched, other than through a tied local size.
Json work_params(const Manifest& manifest) {
  VariableSet used = 0;
  for (const Expression& global : manifest.stages.front().global) used |= global.uses();
  for (const Expression& local : manifest.stages.front().local) used &= ~local.uses();
  Json names = Json::array();
  for (std::size_t i = 0; i < manifest.params.size(); ++i) {
    if (((used >> manifest.param_slot(i)) & 1U) != 0) names.push_back(manifest.params[i].name);
  }
  return names;
}

/// A configuration does not hold a local size that the manifest ties to its params.
void add_tied_local(Json& trial, const Manifest& manifest, const Size& size) {
  if (manifest.searches_local()) return;
  const Bindings bindings =
      bind_variables(manifest, size, read_config(Field(trial, "a stored trial"), manifest).params);
  for (const Expression& local : manifest.stages.front().local)
    trial["tied_local"].push_back(local.evaluate(bindings).value_or(0));
}

/// From a table of this one result, so that the catalog need not load the others.
Json answer_of(const std::shared_ptr<const Kernel>& kernel, const Device& device,
               const Json& stored) {
  const Result result = read_result(Field(stored, "a stored result"), kernel->manifest);
  const ResultTable table(kernel, device, {result});
  try {
    return table.write_answer(table.answer(result.size));
  } catch (const InputError&) {
    return nullptr;  // the result's warning says why
  }
}

Json only_speed_ups(const Json& summary) {
  Json kept;
  for (const char* key : {"least_speed_up", "most_speed_up", "rewritten_speed_up"})
    kept[key] = summary.at(key);
  return kept;
}

}  // namespace

Response get_dashboard(const Call& /*call*/) {
  return {200, dashboard_page(), std::string(kPageType)};
}

Response get_overview(const Call& call) {
  Json json = call.service.database().read(
      [&](Sql& sql) { return summarize_kernels(sql, call.text("filter"), page_of(call)); });
  for (Json& kernel : json["kernels"]) {
    if (call.has_token || kernel.at("origin") != origin_name(Origin::captured)) continue;
    for (Json& summary : kernel.at("devices")) summary = only_speed_ups(summary);
  }
  json["has_token"] = call.has_token;
  return reply(json);
}

Response get_kernel_overview(const Call& call) {
  call.service.offer_bundled(call.name);
  const auto kernel = call.service.catalog().kernel(call.name);
  call.require_right_to(*kernel);
  const std::string device =
      call.text("device").empty() ? "" : call.service.catalog().device(call.text("device")).id;
  const Json description = kernel->document.value("description", Json());
  Json json = {{"name", call.name},
               {"version", kernel->version},
               {"description", description.is_string() ? description : Json("")},
               {"work_params", work_params(kernel->manifest)}};
  if (!kernel->unrewritten.empty()) json["unrewritten"] = kernel->unrewritten;
  json.update(call.service.database().read([&](Sql& sql) {
    Json results = list_results(sql, kernel->version, device, page_of(call));
    results["devices"] = summarize_devices(sql, kernel->version);
    return results;
  }));
  return reply(json);
}

Response get_search(const Call& call) {
  const auto kernel = call.service.catalog().kernel(call.required("kernel"));
  call.require_right_to(*kernel);
  const Manifest& manifest = kernel->manifest;
  const Device device = call.service.catalog().device(call.text("device"));
  const Size size = parse_size(call.text("size"), manifest);
  const Page page = page_of(call);
  const bool with_detail = call.flag("detail", true) && call.has_token;
  const auto reference = default_config(manifest, device.limits, size);

  Json json = call.service.database().read([&](Sql& sql) -> Json {
    const ResultOrigin found = load_result_origin(sql, {*kernel, device.id}, size);
    const TrialRows rows(found.job.value_or(0), manifest, size);
    return {{"device", device.id},
            {"size", format_size(size, manifest)},
            {"stale", found.result.at("driver") != device.driver},
            {"result", found.result},
            {"answer", answer_of(kernel, device, found.result)},
            {"default", reference ? write_config(*reference, manifest) : Json()},
            {"job", found.job ? Json(*found.job) : Json()},
            {"outcomes", write_outcome_counts(rows.count(sql))},
            {"trials", rows.timeline(sql, page.offset, page.limit, with_detail)}};
  });
  for (Json& trial : json["trials"]) add_tied_local(trial, manifest, size);
  return reply(json);
}

}  // namespace ndtune::routes

// The routes by which results move between hosts.

#include "server/http/call.h"
#include "server/store/claim_rows.h"
#include "server/store/importer.h"
#include "server/store/prior_rows.h"
#include "tuner/base/error.h"

namespace ndtune::routes {
namespace {

KernelArchive chosen_kernel(const Call& call) {
  Catalog& catalog = call.service.catalog();
  if (const std::string version = call.text("version"); !version.empty()) {
    const auto kernel =
        call.service.database().read([&](Sql& sql) { return find_version(sql, version); });
    if (!kernel) fail(Fault::not_found, "no kernel has the version {}", quote(version));
    return {{*kernel, {}}};
  }
  KernelArchive archive{{*catalog.kernel(call.required("kernel")), {}}};
  for (const Registration& registration : catalog.registrations()) {
    if (registration.name == call.text("kernel")) archive.origin = origin_name(registration.origin);
  }
  return archive;
}

}  // namespace

Response post_results(const Call& call) {
  return reply(import_archive(call.service.database(), call.service.catalog(), call.request.body,
                              call.flag("replace", false)));
}

Response get_export(const Call& call) {
  KernelArchive archive = chosen_kernel(call);
  const Kernel& kernel = archive.package.kernel;
  const RecordQuery query{.device = call.text("device").empty()
                                        ? ""
                                        : call.service.catalog().device(call.text("device")).id,
                          .after = call.text("after"),
                          .history = call.flag("history", true),
                          .trials = call.flag("trials", true)};
  const bool with_source = call.flag("source", true) && query.after.empty();
  Batch batch(archive, with_source);
  std::vector<std::string> left_out;
  const std::string next = call.service.database().read([&](Sql& sql) {
    if (with_source && call.flag("data", true))
      archive.package.data = load_data(sql, kernel.version);
    archive.package.variants = load_variant_sources(sql, kernel.version);
    return visit_records(
        sql, kernel, query,
        [&](const Record& record) {
          batch.add(record);
          return !batch.full();
        },
        &left_out);
  });
  Json page = batch.take();
  call.use_callers_id(page);
  if (!left_out.empty()) page["left_out"] = left_out;
  if (!next.empty()) page["next"] = next;
  return reply(page);
}

Response get_revisions(const Call& call) {
  const auto model = call.service.catalog().device_with_id(call.required("device"));
  const std::string device = model ? model->id : call.text("device");
  return call.service.database().read([&](Sql& sql) {
    const std::string etag = fmt::format("\"{:x}\"", sum_revisions(sql, device));
    if (call.request.if_none_match.find(etag) != std::string::npos)
      return Response{.status = 304, .etag = etag};
    Response response = reply(write_revisions(load_revisions(sql, device)));
    response.etag = etag;
    return response;
  });
}

Response post_claim(const Call& call) {
  WorkClaim claim = read_work_claim(Field(call.body(), "the request"));
  if (const auto model = call.service.catalog().device_with_id(claim.device))
    claim.device = device_id(*model);
  const std::string work =
      dump_json(Json::array({claim.version, claim.device, claim.driver, claim.size}));
  bool granted = false;
  call.service.database().write(
      [&](Sql& sql) { granted = claim_work(sql, work, claim.node, now(), now() + claim.length); },
      Durability::buffered);
  return reply({{"granted", granted}});
}

Response get_priors(const Call& call) {
  const auto kernel =
      call.text("kernel").empty() ? nullptr : call.service.catalog().kernel(call.text("kernel"));
  Json prior = call.service.database().read([&](Sql& sql) {
    return next_prior(sql, call.integer("after", 0), kernel ? &kernel->manifest : nullptr);
  });
  Json list = Json::array();
  if (!prior.is_null()) list.push_back(std::move(prior));
  return reply(list);
}

}  // namespace ndtune::routes

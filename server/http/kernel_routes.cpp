#include <set>

#include "server/http/api.h"
#include "server/http/call.h"
#include "tuner/base/error.h"
#include "tuner/compiler/package.h"

namespace ndtune::routes {
namespace {

KernelSummary summary_of(const Kernel& kernel) {
  KernelSummary summary{kernel.manifest.name, kernel.version, {}, {}};
  for (const Size& size : kernel.manifest.sizes)
    summary.sizes.push_back(name_size(size, kernel.manifest));
  return summary;
}

Response ask_for(const std::set<std::string>& files) {
  Response response =
      problem(409, R"(add each of wanted_files to "files", or null if there is none)");
  Json body = Json::parse(response.body);
  body["wanted_files"] = files;
  response.body = dump_json(body) + "\n";
  return response;
}

}  // namespace

Response get_kernels(const Call& call) {
  Json list = Json::array();
  for (const Registration& registration : call.page_of(call.service.catalog().registrations())) {
    const auto kernel = call.service.catalog().kernel(registration.name);
    KernelSummary summary =
        call.may_see(*kernel) ? summary_of(*kernel) : KernelSummary{registration.name, {}, {}, {}};
    summary.origin = registration.origin;
    list.push_back(write_kernel_summary(summary));
  }
  return reply(list);
}

Response get_kernel(const Call& call) {
  call.service.offer_bundled(call.name);
  const auto kernel = call.service.catalog().kernel(call.name);
  call.require_right_to(*kernel);
  return reply(write_kernel(*kernel, call.has_token || kernel->manifest.public_source));
}

Response put_kernel(const Call& call) {
  const bool tune = call.flag("tune", true);
  Json manifest = call.body();
  if (manifest.is_object() && !manifest.contains("name")) manifest["name"] = call.name;
  // The caller says that it has no such file with a null.
  std::set<std::string> wanted;
  const FileReader ask_caller = [&](const std::filesystem::path& path) {
    if (!manifest.contains("files") || !manifest["files"].contains(path.string()))
      wanted.insert(path);
    return std::optional<std::string>();
  };
  const KernelPackage package =
      read_package(Field(manifest, "the manifest"),
                   call.flag("ask_for_files", false) ? ask_caller : FileReader());
  if (!wanted.empty()) return ask_for(wanted);
  if (package.kernel.manifest.name != call.name) {
    fail("the manifest: name: {} differs from {} in the path; make them agree",
         quote(package.kernel.manifest.name), quote(call.name));
  }
  const bool fresh = call.service.catalog().add(package, Origin::api);
  Json json = write_kernel_summary(summary_of(package.kernel));
  json["jobs"] = tune ? call.service.queue_outdated(call.name) : std::vector<std::int64_t>{};
  return reply(json, fresh ? 201 : 200);
}

Response delete_kernel(const Call& call) {
  call.service.catalog().remove(call.name);
  return reply({{"name", call.name}});
}

}  // namespace ndtune::routes

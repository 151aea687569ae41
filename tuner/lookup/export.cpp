#include "tuner/lookup/export.h"

#include <set>

#include "tuner/base/error.h"
#include "tuner/model/device_model.h"

namespace ndtune {
namespace {

constexpr int kFormatVersion = 1;

/// The ids under which a document lists a device's model, the closest fit first. Releases up to 0.2
/// wrote one for each name that it has had.
std::vector<std::string> ids_in(const Field& document, const Device& device) {
  std::vector<Device> listed;
  for (const Field& field : document["devices"].items()) listed.push_back(read_device(field));
  const Device* closest = find_model(listed, device);
  if (closest == nullptr) return {};
  std::vector<std::string> ids{closest->id};
  for (const Device& other : listed) {
    if (&other != closest && device_id(other) == device_id(*closest)) ids.push_back(other.id);
  }
  return ids;
}

}  // namespace

Json write_export(const std::vector<std::shared_ptr<const ResultTable>>& tables,
                  bool with_sources) {
  Json devices = Json::array();
  Json kernels = Json::array();
  std::set<std::string> listed;
  for (const auto& table : tables) {
    const Kernel& kernel = table->kernel();
    if (listed.insert(table->device().id).second) devices.push_back(write_device(table->device()));
    const bool with_source = with_sources || kernel.manifest.public_source;
    if (kernels.empty() || kernels.back().at("version") != kernel.version)
      kernels.emplace_back(write_kernel(kernel, with_source))["results"] = Json::object();
    VariantSources used;
    for (const Result& result : table->results()) {
      kernels.back()["results"][table->device().id].push_back(
          write_result(result, kernel.manifest));
      collect_sources(result, table->variants(), used);
    }
    used.write(kernels.back(), kernel.source, with_source);
  }
  return {{"format", "ndtune-results"},
          {"format_version", kFormatVersion},
          {"devices", std::move(devices)},
          {"kernels", std::move(kernels)}};
}

void check_export(const Field& document) {
  if (document.text_or("format", "") != "ndtune-results")
    document.reject("this is not what `ndtune export` writes");
  if (document["format_version"].integer(1) > kFormatVersion)
    document.reject("a newer ndtune wrote this; upgrade");
}

std::shared_ptr<const ResultTable> read_export(const Field& document, const std::string& name,
                                               const Device& device) {
  check_export(document);
  for (const Field& field : document["kernels"].items()) {
    if (field["name"].text() != name) continue;
    auto kernel = std::make_shared<const Kernel>(read_kernel(field));
    if (!kernel->source.empty() &&
        program_hash(kernel->source, kernel->manifest.options) != kernel->source_hash) {
      field.reject("the source is not the one that was tuned");
    }
    std::vector<Result> results;
    std::set<Size> sizes;
    for (const std::string& id : ids_in(document, device)) {
      const auto tuned = field["results"].find(id);
      for (const Field& item : tuned ? tuned->items() : std::vector<Field>{}) {
        Result result = read_result(item, kernel->manifest);
        if (sizes.insert(result.size).second) results.push_back(std::move(result));
      }
    }
    return std::make_shared<const ResultTable>(kernel, device, std::move(results),
                                               VariantSources::read(field, kernel->source));
  }
  return nullptr;
}

}  // namespace ndtune

#include "tuner/spec/export.h"

#include <set>

#include "tuner/spec/error.h"

namespace ndtune {
namespace {

constexpr int kFormatVersion = 1;

}  // namespace

Json write_export(const std::vector<std::shared_ptr<const ResultTable>>& tables,
                  bool with_sources) {
  Json devices = Json::array();
  Json kernels = Json::array();
  std::set<std::string> listed;
  for (const auto& table : tables) {
    const Kernel& kernel = table->kernel();
    if (listed.insert(table->device().id).second) devices.push_back(write_device(table->device()));
    if (kernels.empty() || kernels.back().at("version") != kernel.version) {
      kernels.emplace_back(write_kernel(
          kernel, with_sources || kernel.manifest.public_source))["results"] = Json::object();
    }
    for (const Result& result : table->results()) {
      kernels.back()["results"][table->device().id].push_back(
          write_result(result, kernel.manifest));
    }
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
    if (const auto tuned = field["results"].find(device.id)) {
      for (const Field& result : tuned->items())
        results.push_back(read_result(result, kernel->manifest));
    }
    return std::make_shared<const ResultTable>(std::move(kernel), device, std::move(results));
  }
  return nullptr;
}

}  // namespace ndtune

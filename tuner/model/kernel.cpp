#include "tuner/model/kernel.h"

#include <algorithm>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/model/launch.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

Json write_source_facts(const Manifest& manifest) {
  const GroupUse& use = manifest.groups;
  Json likely = Json::array();
  for (const Extent& group : use.likely)
    likely.push_back(write_extent(group, manifest.dimensions()));
  Json macros = Json::array();
  for (std::size_t i = 0; i < manifest.size_variables.size(); ++i) {
    if (manifest.is_macro(i)) macros.push_back(manifest.size_variables[i]);
  }
  return {{"depends_on_group", use.stages},     {"fixed_arrays", use.fixed_arrays},
          {"likely_groups", std::move(likely)}, {"bounded", use.bounded},
          {"scatters", use.scatters},           {"hidden_ids", use.hidden_ids},
          {"collective", use.collective},       {"macro_sizes", std::move(macros)}};
}

void read_source_facts(const Field& field, Manifest& manifest) {
  GroupUse& use = manifest.groups;
  for (const Field& stage : field["depends_on_group"].items(0, kMostStages))
    use.stages.push_back(stage.boolean());
  for (const Field& group : field["likely_groups"].items(0, 2))
    use.likely.push_back(read_extent(group, manifest.dimensions(), kLargestGroup));
  use.fixed_arrays = field.flag("fixed_arrays");
  use.scatters = field.flag("scatters");
  use.hidden_ids = field.flag("hidden_ids");
  use.collective = field.flag("collective");
  use.bounded = field.flag("bounded") && !use.likely.empty();
  for (const Field& name : field["macro_sizes"].items(0, kMostSizeVariables))
    manifest.macro_sizes |= VariableSet{1} << name.choice(manifest.size_variables);
}

}  // namespace

Json inline_manifest(const Kernel& kernel, const DataFiles& data) {
  Json json = kernel.document;
  if (!kernel.provenance.version.empty()) json["provenance"] = write_provenance(kernel.provenance);
  json["source"] = kernel.source_name;
  json["files"][kernel.source_name] = kernel.source;
  for (const auto& [name, content] : data) json["files"][name] = {{"base64", to_base64(content)}};
  return json;
}

Json write_kernel(const Kernel& kernel, bool with_source) {
  Json compiled = Json::array();
  for (const Param& param : kernel.manifest.params) {
    if (param.compiled) compiled.push_back(param.name);
  }
  Json json = {
      {"name", kernel.manifest.name},      {"version", kernel.version},
      {"source_hash", kernel.source_hash}, {"manifest", kernel.document},
      {"compiled_params", compiled},       {"source_facts", write_source_facts(kernel.manifest)}};
  if (!kernel.provenance.version.empty()) json["provenance"] = write_provenance(kernel.provenance);
  if (!kernel.unrewritten.empty()) json["unrewritten"] = kernel.unrewritten;
  if (with_source) {
    json["source_name"] = kernel.source_name;
    json["source"] = kernel.source;
  }
  return json;
}

Kernel read_kernel(const Field& field) {
  Kernel kernel{.manifest = read_manifest(field["manifest"]),
                .document = field["manifest"].json(),
                .source_name = field.text_or("source_name", ""),
                .source = field.text_or("source", ""),
                .source_hash = field["source_hash"].text(),
                .version = field["version"].text(),
                .unrewritten = field.text_or("unrewritten", "")};
  if (const auto provenance = field.find("provenance"))
    kernel.provenance = read_provenance(*provenance);
  const std::vector<Field> compiled = field["compiled_params"].items();
  for (Param& param : kernel.manifest.params) {
    param.compiled =
        std::ranges::any_of(compiled, [&](const Field& f) { return f.text() == param.name; });
  }
  Manifest& manifest = kernel.manifest;
  if (const auto facts = field.find("source_facts")) {
    read_source_facts(*facts, manifest);
    kernel.analysed = true;
  } else if (!args_of<LocalArg>(manifest.args).empty() || may_use_groups(kernel.source)) {
    manifest.groups.stages.assign(manifest.stages.size(), true);  // all that an old export tells
  }
  return kernel;
}

}  // namespace ndtune

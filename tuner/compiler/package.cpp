#include "tuner/compiler/package.h"

#include <algorithm>

#include "tuner/base/bytes.h"
#include "tuner/compiler/compiler.h"
#include "tuner/compiler/group_hints.h"
#include "tuner/compiler/kernel_analysis.h"
#include "tuner/compiler/signature.h"
#include "tuner/compiler/source_facts.h"
#include "tuner/model/declared_package.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

void inline_source(const Field& root, const FileReader& read, Kernel& kernel) {
  std::map<std::string, std::string> texts;
  const std::string main_text = kernel.source;
  const BuildOptions options = BuildOptions::parse(root.text_or("options", ""));
  const compiler::Inlined inlined =
      compiler::self_contained(main_text, kernel.source_name, options, [&](const fs::path& path) {
        auto text = read(path);
        if (text) {
          const std::string clean = clean_source(*text, path);
          texts.emplace(sha256(clean), clean);
        }
        return text;
      });
  kernel.source = inlined.source;
  kernel.source_hash = program_hash(kernel.source, kernel.manifest.options);
  if (kernel.source != main_text)
    seal_source(main_text, inlined.includes, texts, kernel.source, kernel.provenance);
}

/// Ties the local size of each stage whose function has a `reqd_work_group_size`, since nothing
/// else, not even the driver's own choice, would launch.
void tie_required_groups(const compiler::Analysis& analysis, Kernel& kernel) {
  const Manifest& manifest = kernel.manifest;
  std::vector<std::string> variables = manifest.variables();
  variables.resize(manifest.local_slot(0));
  for (std::size_t i = 0; i < manifest.stages.size(); ++i) {
    const Stage& stage = manifest.stages[i];
    const compiler::KernelFacts* facts = analysis.find(stage.entry);
    if (!stage.local.empty() || facts == nullptr || facts->required_group.empty()) continue;
    const bool staged = Field(kernel.document, "").find("stages").has_value();
    Json& local = (staged ? kernel.document["stages"][i] : kernel.document)["local"];
    for (std::size_t d = 0; d < stage.global.size(); ++d)
      local.push_back(compiler::as_expression(facts->required_group[d], variables));
  }
}

void bound_by_local_arrays(const compiler::Analysis& analysis, Kernel& kernel) {
  const Manifest& manifest = kernel.manifest;
  const compiler::KernelFacts* facts = analysis.find(manifest.stages.front().entry);
  if (facts == nullptr || !manifest.searches_local() || !facts->required_group.empty()) return;
  for (const std::string& bound : compiler::local_array_bounds(manifest, *facts)) {
    Json& constraints = kernel.document["constraints"];
    if (!constraints.is_array())
      constraints = constraints.is_null() ? Json::array() : Json::array({constraints});
    if (std::ranges::find(constraints, Json(bound)) == constraints.end())
      constraints.push_back(bound);
  }
}

compiler::Analysis read_params_and_facts(Kernel& kernel) {
  const compiler::TextFacts text = compiler::scan(kernel.source, kernel.manifest.options);
  for (Param& param : kernel.manifest.params) param.compiled = text.may_use(param.name);
  return compiler::read_source_facts(kernel);
}

}  // namespace

KernelPackage read_package(const Field& root, const FileReader& beside) {
  KernelPackage package = read_declared(root, beside);
  Kernel& kernel = package.kernel;
  const std::string declared = kernel.version;
  inline_source(root, package_reader(root, beside), kernel);

  const compiler::Analysis analysis = read_params_and_facts(kernel);
  const Json as_written = kernel.document;
  tie_required_groups(analysis, kernel);
  bound_by_local_arrays(analysis, kernel);
  if (kernel.document != as_written) {
    kernel.manifest = read_manifest(Field(kernel.document, kernel.manifest.name));
    read_params_and_facts(kernel);
  }
  kernel.version = version_of(package);
  if (kernel.version != declared) kernel.provenance.version = declared;
  return package;
}

KernelPackage load_package(const fs::path& manifest_file,
                           const std::function<void(const fs::path&)>& on_read) {
  if (on_read) on_read(manifest_file);
  const Json json = parse_json(read_file(manifest_file, 2 * kLargestData), manifest_file.string());
  const FileReader beside = folder_reader(manifest_file.parent_path(), kLargestData);
  return read_package(Field(json, manifest_file.string()), [&](const fs::path& name) {
    // The search for includes also asks whether its folders are files.
    const fs::path path = manifest_file.parent_path() / name;
    if (std::error_code missing; on_read && !fs::is_directory(path, missing)) on_read(path);
    return beside(name);
  });
}

void require_fitting_arguments(const Kernel& kernel) {
  const Manifest& manifest = kernel.manifest;
  const compiler::TextFacts text = compiler::scan(kernel.source, manifest.options);
  if (std::ranges::any_of(compiler::device_macros(manifest, text), compiler::is_reserved)) return;
  const std::string misfit = compiler::find_misfit(
      manifest, compiler::analyse(compiler::request_for(kernel, manifest.reference.params)));
  if (!misfit.empty()) fail("{}: {}", manifest.name, misfit);
}

void analyse_stored(Kernel& kernel) { compiler::read_source_facts(kernel); }

}  // namespace ndtune

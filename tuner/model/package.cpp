#include "tuner/model/package.h"

#include <algorithm>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/base/npy.h"
#include "tuner/model/group_hints.h"
#include "tuner/model/rewriter.h"
#include "tuner/model/source_facts.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

FileReader package_reader(const Field& root, const FileReader& beside) {
  return [&](const fs::path& name) -> std::optional<std::string> {
    const auto files = root.find("files");
    const auto file = files ? files->find(name.string()) : std::nullopt;
    if (!file) return beside ? beside(name) : std::nullopt;
    if (!file->json().is_object()) return file->text();
    file->allow({"base64"});
    const std::string& text = (*file)["base64"].text();
    try {
      return from_base64(text);
    } catch (const InputError& error) {
      file->reject(error.what());
    }
  };
}

std::string require_file(const Field& field, const FileReader& read, bool inline_only) {
  auto content = read(field.text());
  if (!content) {
    field.reject(fmt::format("cannot find {}; {}", quote(field.text()),
                             inline_only
                                 ? R"(only inline content is accepted here: use "code" or "files")"
                                 : "the path is relative to the manifest"));
  }
  return std::move(*content);
}

std::vector<std::string> param_names(const Manifest& manifest) {
  std::vector<std::string> names;
  std::ranges::transform(manifest.params, std::back_inserter(names), &Param::name);
  return names;
}

/// Adds the constraints that fixed `__local` arrays put on a searched local size.
void bound_by_local_arrays(const Manifest& manifest, const SourceFacts& facts, Json& document) {
  if (!manifest.searches_local()) return;
  for (const std::string& bound :
       facts.local_array_bounds(manifest.stages.front().entry, param_names(manifest))) {
    try {
      Expression::parse(bound, manifest.variables());
    } catch (const InputError&) {
      continue;  // only a compiler could work that length out
    }
    Json& constraints = document["constraints"];
    if (!constraints.is_array())
      constraints = constraints.is_null() ? Json::array() : Json::array({constraints});
    if (std::ranges::find(constraints, Json(bound)) == constraints.end())
      constraints.push_back(bound);
  }
}

/// Ties the local size of each stage whose function has a `reqd_work_group_size`, since nothing
/// else, not even the driver's own choice, would launch.
void tie_required_groups(const Field& root, const Manifest& manifest, const SourceFacts& facts,
                         Json& document) {
  const std::vector<std::string> params = param_names(manifest);
  for (std::size_t i = 0; i < manifest.stages.size(); ++i) {
    const Stage& stage = manifest.stages[i];
    auto operands = stage.local.empty() ? facts.required_group(stage.entry, params) : std::nullopt;
    if (!operands) continue;
    operands->resize(stage.global.size());
    try {
      for (const std::string& operand : *operands) Expression::parse(operand, params);
    } catch (const InputError&) {
      root.reject(fmt::format(R"({} has a reqd_work_group_size; give it as "local")", stage.entry));
    }
    (root.find("stages") ? document["stages"][i] : document)["local"] = *operands;
  }
}

DataFiles read_data(const Field& root, const Manifest& manifest, const FileReader& read,
                    bool inline_only) {
  DataFiles data;
  std::size_t total = 0;
  const auto add = [&](const Field& field, ElementType type) {
    const auto [entry, fresh] = data.try_emplace(field.text());
    if (fresh) {
      entry->second = require_file(field, read, inline_only);
      total += entry->second.size();
    }
    try {
      if (total > kLargestData) fail("the data files are over {} MiB together", kLargestData >> 20);
      npy_data(entry->second, entry->first, type);
    } catch (const InputError& error) {
      field.reject(error.what());
    }
  };
  const auto add_files = [&](const Field& field, ElementType type) {
    const auto fill = field.find("fill");
    if (fill && fill->json().contains("file")) add((*fill)["file"], type);
    if (const auto expect = field.find("expect"); expect && !expect->text().empty())
      add(*expect, type);
  };
  const std::vector<Field> fields = root["args"].items();
  const auto datasets = root.find("datasets");
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const NamedArg& arg = named(manifest.args[i]);
    add_files(fields[i], arg.type);
    for (const Field& dataset : datasets ? datasets->items() : std::vector<Field>{}) {
      if (const auto changes = dataset.find(arg.name)) add_files(*changes, arg.type);
    }
  }
  return data;
}

/// Sets what only the source can tell of sizes and groups.
void read_source_facts(Kernel& kernel) {
  Manifest& manifest = kernel.manifest;
  const SourceFacts facts(with_options(kernel.source, manifest.options));
  for (std::size_t i = 0; i < manifest.size_variables.size(); ++i) {
    const std::string& name = manifest.size_variables[i];
    const bool given = (manifest.options + ' ').find("-D" + name + '=') != std::string::npos;
    if (!given && std::ranges::count(manifest.args, name, name_of) == 0 &&
        facts.expects_macro(name))
      manifest.macro_sizes |= VariableSet{1} << i;
  }
  manifest.groups = read_group_use(manifest, kernel.source);
}

/// Writes 1e6 and 1000000 alike.
void unify_numbers(nlohmann::json& value) {
  if (value.is_structured()) {
    for (nlohmann::json& child : value) unify_numbers(child);
  } else if (const auto whole =
                 value.is_number_float() ? parse_integer(value.dump()) : std::nullopt) {
    value = *whole;
  }
}

/// Layout, comments, the order of fields and the description do not make a new version.
std::string version_of(const KernelPackage& package) {
  nlohmann::json identity = package.kernel.document;
  for (const char* key : {"description", "$schema", "public", "options"}) identity.erase(key);
  unify_numbers(identity);
  identity["source"] = package.kernel.source_hash;
  // Stored sizes and configurations are lists in this order.
  identity["variables"] = package.kernel.manifest.variables();
  for (const auto& [name, content] : package.data) identity["files"][name] = sha256(content);
  return sha256(identity.dump()).substr(0, 32);
}

}  // namespace

KernelPackage read_package(const Field& root, const FileReader& beside) {
  KernelPackage package;
  Kernel& kernel = package.kernel;
  kernel.manifest = read_manifest(root);

  const FileReader read = package_reader(root, beside);
  const auto source = root.find("source");
  if (source.has_value() == root.find("code").has_value()) {
    root.reject(
        R"(give one of "source" (a file beside the manifest) and "code" (the text itself))");
  }
  kernel.source_name = source ? source->text() : kernel.manifest.name + ".cl";
  kernel.source =
      inline_includes(source ? require_file(*source, read, !beside) : root["code"].text(),
                      kernel.source_name, BuildOptions::parse(root.text_or("options", "")), read);
  kernel.source_hash = program_hash(kernel.source, kernel.manifest.options);
  package.data = read_data(root, kernel.manifest, read, !beside);

  for (const auto& [key, value] : root.members()) {
    if (key != "source" && key != "code" && key != "files") kernel.document[key] = value.json();
  }
  // The -I folders have done their work, and their names belong to the user's machine.
  if (root.find("options")) kernel.document["options"] = kernel.manifest.options;
  const SourceFacts facts(kernel.source + kernel.manifest.options);
  tie_required_groups(root, kernel.manifest, facts, kernel.document);
  kernel.manifest = read_manifest(Field(kernel.document, kernel.manifest.name));
  bound_by_local_arrays(kernel.manifest, facts, kernel.document);
  kernel.manifest = read_manifest(Field(kernel.document, kernel.manifest.name));
  for (Param& param : kernel.manifest.params) param.compiled = facts.may_use(param.name);
  analyse_stored(kernel);
  kernel.version = version_of(package);
  kernel.unrewritten = rewrite_kernel(kernel.manifest, kernel.source).refusal;
  return package;
}

KernelPackage load_package(const fs::path& manifest_file,
                           const std::function<void(const fs::path&)>& on_read) {
  if (on_read) on_read(manifest_file);
  const Json json = parse_json(read_file(manifest_file, 2 * kLargestData), manifest_file.string());
  const FileReader beside = folder_reader(manifest_file.parent_path(), kLargestData);
  return read_package(Field(json, manifest_file.string()), [&](const fs::path& name) {
    if (on_read) on_read(manifest_file.parent_path() / name);
    return beside(name);
  });
}

void analyse_stored(Kernel& kernel) {
  read_source_facts(kernel);
  kernel.analysed = true;
}

}  // namespace ndtune

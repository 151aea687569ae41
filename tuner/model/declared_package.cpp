#include "tuner/model/declared_package.h"

#include <algorithm>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/base/npy.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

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

/// Writes 1e6 and 1000000 alike.
void unify_numbers(nlohmann::json& value) {
  if (value.is_structured()) {
    for (nlohmann::json& child : value) unify_numbers(child);
  } else if (const auto whole =
                 value.is_number_float() ? parse_integer(value.dump()) : std::nullopt) {
    value = *whole;
  }
}

}  // namespace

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

KernelPackage read_declared(const Field& root, const FileReader& beside) {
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
  kernel.source = clean_source(source ? require_file(*source, read, !beside) : root["code"].text(),
                               kernel.source_name);
  kernel.source_hash = program_hash(kernel.source, kernel.manifest.options);
  package.data = read_data(root, kernel.manifest, read, !beside);
  if (const auto provenance = root.find("provenance"))
    kernel.provenance = read_provenance(*provenance);

  for (const auto& [key, value] : root.members()) {
    if (key != "source" && key != "code" && key != "files" && key != "provenance")
      kernel.document[key] = value.json();
  }
  // The names of the -I folders belong to the user's machine.
  if (root.find("options")) kernel.document["options"] = kernel.manifest.options;
  kernel.version = version_of(package);
  return package;
}

}  // namespace ndtune

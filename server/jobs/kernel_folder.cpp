#include "server/jobs/kernel_folder.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "embedded/kernels.h"
#include "tuner/base/error.h"
#include "tuner/compiler/package.h"

namespace ndtune {

namespace fs = std::filesystem;

std::vector<std::string> bundled_names() {
  std::vector<std::string> names;
  for (const auto& file : embedded::kernels()) {
    if (const fs::path path = file.name; path.filename() == "kernel.json")
      names.push_back(path.parent_path());
  }
  return names;
}

KernelPackage bundled_package(const std::string& name) {
  const FileReader read = [&](const fs::path& file) -> std::optional<std::string> {
    for (const auto& embedded : embedded::kernels()) {
      if (embedded.name == (name / file).lexically_normal().string())
        return std::string(embedded.content);
    }
    return std::nullopt;
  };
  return read_package(Field(parse_json(read("kernel.json").value_or(""), name), name), read);
}

KernelFolder::KernelFolder(const fs::path& folder) : folder_(folder) {
  if (!fs::is_directory(folder)) fail("--kernels: {} is not a folder", folder.string());
  if (fs::exists(folder / "kernel.json")) {
    fail("--kernels: {} is one kernel's folder; name the folder that holds such folders",
         folder.string());
  }
}

KernelFolder::Stamp KernelFolder::stamp_of(const fs::path& file) {
  std::error_code missing;  // gives values that no file has
  return {fs::last_write_time(file, missing), fs::file_size(file, missing)};
}

KernelPackage KernelFolder::load(const fs::path& manifest, Watched& watched) {
  watched = {};
  KernelPackage package =
      load_package(manifest, [&](const fs::path& file) { watched.files[file] = stamp_of(file); });
  for (const auto& [other, known] : manifests_) {
    if (known.name == package.kernel.manifest.name) {
      fail("{}: name: {} is taken by {}; rename one", manifest.string(), quote(known.name),
           other.string());
    }
  }
  watched.name = package.kernel.manifest.name;
  return package;
}

std::vector<KernelPackage> KernelFolder::changes() {
  std::set<fs::path> found;
  std::error_code ignored;
  for (const auto& child : fs::directory_iterator(folder_, ignored)) {
    const fs::path manifest = child.path() / "kernel.json";
    if (fs::exists(manifest, ignored)) found.insert(manifest);
  }
  std::erase_if(manifests_, [&](const auto& entry) { return !found.contains(entry.first); });

  std::vector<KernelPackage> packages;
  for (const fs::path& manifest : found) {
    Watched& watched = manifests_[manifest];
    const auto unchanged = [](const auto& file) { return stamp_of(file.first) == file.second; };
    if (!watched.files.empty() && std::ranges::all_of(watched.files, unchanged)) continue;
    try {
      packages.push_back(load(manifest, watched));
    } catch (const InputError& error) {
      spdlog::error("{}", error.what());
    }
  }
  return packages;
}

}  // namespace ndtune

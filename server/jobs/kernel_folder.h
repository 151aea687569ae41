#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "tuner/model/kernel.h"

namespace ndtune {

/// The kernels that are built into the program, in the order in which they are tuned.
std::vector<std::string> bundled_names();
/// `name` must be one of them.
KernelPackage bundled_package(const std::string& name);

/// Watches each `FOLDER/*/kernel.json` and the files that it names. Not thread-safe.
class KernelFolder {
 public:
  /// Throws InputError if it is no folder.
  explicit KernelFolder(const std::filesystem::path& folder);

  /// The kernels that are new or changed since the last call. One that cannot be read is logged,
  /// and tried again when one of its files changes.
  std::vector<KernelPackage> changes();

 private:
  using Stamp = std::pair<std::filesystem::file_time_type, std::uintmax_t>;
  struct Watched {
    std::map<std::filesystem::path, Stamp> files;
    std::string name;
  };

  static Stamp stamp_of(const std::filesystem::path& file);
  KernelPackage load(const std::filesystem::path& manifest, Watched& watched);

  std::filesystem::path folder_;
  std::map<std::filesystem::path, Watched> manifests_;
};

}  // namespace ndtune

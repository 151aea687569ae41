#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tuner/model/includes.h"
#include "tuner/model/manifest.h"
#include "tuner/model/source.h"
#include "tuner/model/variant_sources.h"

namespace ndtune {

inline constexpr std::size_t kLargestData = std::size_t{280} << 20;

/// One version of a kernel: all that lookups need.
struct Kernel {
  Manifest manifest;
  Json document;            ///< the manifest as written, less `source`, `code` and `files`
  std::string source_name;  ///< what build logs call the source
  std::string source;       ///< self-contained; empty if it was withheld
  std::string source_hash;  ///< `program_hash` of the source and the manifest's options
  std::string version;      ///< a hash of everything that can change a result
  bool analysed = false;    ///< the manifest holds what the compiler says of the source
  /// Why it gets no variants, as far as was known at registration. It may be public.
  std::string unrewritten = {};
  Provenance provenance = {};
};

/// The `.npy` files that a manifest names.
using DataFiles = std::map<std::string, std::string>;

/// All that tuning needs.
struct KernelPackage {
  Kernel kernel;
  DataFiles data;
  VariantSources variants = {};  ///< no part of the version
};

/// A manifest with all content inline, which `read_package` reads as the same version.
Json inline_manifest(const Kernel& kernel, const DataFiles& data);

/// The stored form of a kernel. Reading does not check the version again.
Json write_kernel(const Kernel& kernel, bool with_source);
Kernel read_kernel(const Field& field);

}  // namespace ndtune

#pragma once

// Kernels in the database.

#include <optional>
#include <vector>

#include "server/store/database.h"
#include "tuner/model/device.h"
#include "tuner/model/kernel.h"

namespace ndtune {

/// Who registered a kernel. A bundled one never replaces another of the same name.
enum class Origin : std::uint8_t { bundled, folder, api, captured };

struct Registration {
  std::string name;
  std::string version;
  Origin origin = Origin::api;
};

const char* origin_name(Origin origin);
/// `api` for a name that is unknown.
Origin origin_named(std::string_view name);

void save_version(Sql& sql, const KernelPackage& package);
/// Makes this the current version of its name.
void save_kernel(Sql& sql, const KernelPackage& package, Origin origin);
/// Its versions and their results stay, and return if it is registered again.
void forget_kernel(Sql& sql, const std::string& name);
/// Deletes every version that `ndtune run` recorded, with all that belongs to it. Returns how many.
int erase_captured_versions(Sql& sql);
/// Whether `ndtune run` recorded any version of this name.
bool is_captured(Sql& sql, const std::string& name);
/// In the order of first registration.
std::vector<Registration> load_registrations(Sql& sql);
Kernel load_kernel(Sql& sql, const std::string& version);
DataFiles load_data(Sql& sql, const std::string& version);

/// Adds to the code that a version has. It stays for as long as the version does, since history
/// may name it. True if any of it is new.
bool save_variant_sources(Sql& sql, const std::string& version, const VariantSources& sources);
VariantSources load_variant_sources(Sql& sql, const std::string& version);

}  // namespace ndtune

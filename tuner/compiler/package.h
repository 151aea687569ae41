#pragma once

#include <filesystem>
#include <functional>

#include "tuner/model/kernel.h"

namespace ndtune {

/// Reads a manifest with the files that it names, from its own `files` or else from `beside`,
/// which is empty where only inline content is accepted, and adds what the compiler says of the
/// source. Throws InputError.
KernelPackage read_package(const Field& root, const FileReader& beside = {});
/// Reads a manifest file. `on_read` hears of each file before it is looked for.
KernelPackage load_package(const std::filesystem::path& manifest_file,
                           const std::function<void(const std::filesystem::path&)>& on_read = {});

/// Throws InputError if the manifest's arguments cannot fit the source, whatever the device.
void require_fitting_arguments(const Kernel& kernel);

/// Adds what the compiler says to a kernel that has its source, and leaves its version as it is.
void analyse_stored(Kernel& kernel);

}  // namespace ndtune

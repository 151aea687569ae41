#pragma once

// A manifest and its files as they are written, before the compiler has seen the source.

#include "tuner/model/kernel.h"

namespace ndtune {

/// Reads from a manifest's own `files`, or else from `beside`. Both must outlive the reader.
FileReader package_reader(const Field& root, const FileReader& beside);

/// The kernel's source is its main file, which may still have includes. `beside` is empty where
/// only inline content is accepted. Throws InputError.
KernelPackage read_declared(const Field& root, const FileReader& beside = {});

/// Layout, comments, the order of fields and the description do not make a new version.
std::string version_of(const KernelPackage& package);

}  // namespace ndtune

#pragma once

#include <string>
#include <vector>

#include "tuner/base/json.h"

namespace ndtune {

/// A manifest made from what the compiler says of a kernel.
struct Draft {
  Json manifest;  ///< without `source`; its `options` are only those that it adds
  std::vector<std::string> guesses;
};

/// For the kernel `entry` of self-contained source, or its only kernel if `entry` is empty.
/// Throws InputError, naming `origin`, if there is no such kernel or an argument cannot be
/// supplied.
Draft draft_manifest(const std::string& source, const std::string& options,
                     const std::string& entry, const std::string& origin);

}  // namespace ndtune

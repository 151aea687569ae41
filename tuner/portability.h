#pragma once

// Checks of a finalist beyond the size and the schedule with which it was tuned.

#include <optional>
#include <string>

#include "tuner/rig.h"
#include "tuner/spec/device.h"

namespace ndtune {

/// How the output changes when the items run in the opposite order, if it does.
std::optional<std::string> find_race(Rig& rig, const Config& config);

struct Portability {
  bool proven = false;
  bool fails = false;
  bool reference_fails = false;  ///< then no other configuration can be proven either
  std::string warning = {};
};

/// Compares `config` with the default at awkward sizes, and leaves the rig at the last of them.
Portability try_awkward_sizes(Rig& rig, const Manifest& manifest, const Device& device,
                              const Size& tuned, const Config& config);

}  // namespace ndtune

#pragma once

// T1, the autotuning community's format for tuning problems. docs/exchange.md says what each of its
// fields becomes.

#include <optional>
#include <vector>

#include "tuner/model/kernel.h"

namespace ndtune {

struct T1Problem {
  KernelPackage package;
  std::string budget;  ///< a duration, or empty
  bool exhaustive = false;
  std::vector<std::string> notes;  ///< what the file says that has no effect here
};

/// `read` gives the files beside it. Throws InputError, listing all that is unsupported.
T1Problem read_t1(const Field& root, const FileReader& read);

/// Nothing if the file is JSON but not T1. Throws InputError.
std::optional<T1Problem> load_t1(const std::filesystem::path& file);

}  // namespace ndtune

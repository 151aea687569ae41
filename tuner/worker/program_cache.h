#pragma once

#include <filesystem>
#include <string>

#include "tuner/worker/context.h"

namespace ndtune::worker {

/// Has the driver build programs, and shares their binaries with other workers through a folder.
/// With an empty path for that, nothing is shared.
class ProgramCache {
 public:
  ProgramCache(const Context& context, std::filesystem::path cache)
      : context_(context), cache_(std::move(cache)) {}

  /// Loads the binary if it is cached. Throws TrialFailure with the compiler's log.
  [[nodiscard]] cl::Program build(const std::string& source, const std::string& options) const;
  /// Only a program built from source can tell its arguments' types.
  [[nodiscard]] cl::Program build_from_source(const std::string& source,
                                              const std::string& options) const;

 private:
  [[nodiscard]] std::filesystem::path binary_file(const std::string& source,
                                                  const std::string& options) const;

  const Context& context_;
  std::filesystem::path cache_;
};

}  // namespace ndtune::worker

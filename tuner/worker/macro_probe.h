#pragma once

#include <map>
#include <string>
#include <vector>

#include "tuner/worker/program_cache.h"

namespace ndtune::worker {

/// Those of the identifiers `names` that the device's compiler defines as macros under `options`,
/// with their expansions. It builds and runs a kernel that holds them as text. Throws TrialFailure.
std::map<std::string, std::string> probe_macros(const Context& context, const ProgramCache& cache,
                                                const std::string& options,
                                                const std::vector<std::string>& names);

}  // namespace ndtune::worker

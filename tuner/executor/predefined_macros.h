#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "tuner/executor/worker_pool.h"

namespace ndtune {

/// Asks the device's own compiler which of `names` are predefined macros under the build `options`,
/// and returns those with their fully expanded text. A function-like macro maps to its own name, as
/// does one that the preprocessor computes, such as `__LINE__` or `__has_include`.
///
/// The pool remembers the answers, and only names that are new to it need a worker. That worker
/// goes back to the pool with its context open, for the job that follows. Thread-safe, but the
/// caller must not hold the pool's lock on the host.
///
/// Throws std::invalid_argument for a name that is not an identifier, Stopped, or
/// std::runtime_error if the probe cannot be built or run.
std::map<std::string, std::string> predefined_macros(WorkerPool& pool, const Instance& instance,
                                                     const std::string& options,
                                                     const std::vector<std::string>& names,
                                                     const std::stop_token& stop);

}  // namespace ndtune

#pragma once

#include <map>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include "tuner/executor/worker_pool.h"

namespace ndtune {

/// The driver does not build or run the probe, as with options that it refuses.
class ProbeFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Asks the device's own compiler which of `names` are predefined macros under the build `options`,
/// and returns those with their fully expanded text. A function-like macro maps to its own name, as
/// does one that the preprocessor computes, such as `__LINE__` or `__has_include`.
///
/// The pool remembers the answers, and only names that are new to it need a worker. That worker
/// goes back to the pool with its context open, for the job that follows. Thread-safe, but the
/// caller must not hold the pool's lock on the host.
///
/// Throws std::invalid_argument for a name that is not an identifier, Stopped, ProbeFailure, or
/// std::runtime_error if the host is in trouble.
std::map<std::string, std::string> predefined_macros(WorkerPool& pool, const Instance& instance,
                                                     const std::string& options,
                                                     const std::vector<std::string>& names,
                                                     const std::stop_token& stop);

}  // namespace ndtune

#pragma once

#include <string>

namespace ndtune::worker {

/// Opens the OpenCL loader, and returns its path. The program is not linked against it, so that the
/// daemon and the commands run on a host that has none. Call before any OpenCL function.
/// Throws std::runtime_error.
std::string open_loader();

}  // namespace ndtune::worker

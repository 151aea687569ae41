#pragma once

#include "client/interposer/launch_call.h"
#include "client/interposer/objects.h"

namespace ndtune::interposer {

/// Sends the verified launch if there is one, and otherwise, or if that fails, the app's own. The
/// status is always that of the one that counts. The queue and the kernel must not be null.
cl_int launch(const LaunchCall& call, KernelState& kernel) noexcept;

}  // namespace ndtune::interposer

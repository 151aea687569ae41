#pragma once

#include "tuner/model/manifest.h"
#include "tuner/worker/context.h"

namespace ndtune::worker {

/// Throws TrialFailure, naming the argument and the fix, unless a stage's arguments fit its kernel.
/// Types are compared where the driver can tell them.
void check_signature(const cl::Kernel& kernel, const Manifest& manifest, const Stage& stage);

}  // namespace ndtune::worker

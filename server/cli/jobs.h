#pragma once

#include "server/cli/session.h"

namespace ndtune {

// How commands have kernels tuned.

/// Registers it without queueing any job.
void register_package(Session& session, const KernelPackage& package);

/// `request` is the body of `POST /jobs`.
Json start_job(Session& session, const Json& request);

/// Shows progress until all `jobs` have ended, and leaves their last descriptions there. A stop
/// signal cancels those that nobody else has asked for, and throws Stopped.
void follow(Session& session, Json& jobs);

}  // namespace ndtune

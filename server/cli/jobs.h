#pragma once

#include "server/cli/session.h"
#include "server/http/job_documents.h"

namespace ndtune {

// How commands have kernels tuned.

/// Registers it without queueing any job.
void register_package(Session& session, const KernelPackage& package);

JobDocument start_job(Session& session, const JobSubmission& submission);

/// Shows progress until all `jobs` have ended, and leaves their last descriptions there. A stop
/// signal cancels those that nobody else has asked for, and throws Stopped.
void follow(Session& session, std::vector<JobDocument>& jobs);

/// Starts one job, follows it, and returns its last description.
JobDocument run_to_end(Session& session, const JobSubmission& submission);

}  // namespace ndtune

#pragma once

// One attempt at a job on a device, and what each way of ending means for the job.

#include "server/jobs/runner.h"

namespace ndtune {

/// What the scheduler needs to know of an attempt, beyond the state in which it left the job.
struct AttemptEnd {
  Seconds delay{0};       ///< before a job that is queued again may start
  bool accident = false;  ///< it failed because of the host, so a new job may succeed
};

/// Leaves the job finished, or queued if it was stopped or the device was busy. The caller stores
/// that state. No exception of the runner gets out.
AttemptEnd attempt_job(const JobContext& context, const JobRunner& runner, const Instance& instance,
                       Job& job, const std::stop_token& stop,
                       const std::function<void(std::string_view)>& on_phase);

/// Stores the job's state. If it cannot, it logs why and returns false.
bool save_job(Database& database, const Job& job);

/// `first`, doubled `times` times, but at most `longest`.
Seconds back_off(Seconds first, int times, Seconds longest);

}  // namespace ndtune

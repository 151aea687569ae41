#pragma once

#include <functional>
#include <stop_token>

#include "server/jobs/counters.h"
#include "server/jobs/job_clock.h"
#include "server/store/catalog.h"
#include "server/store/job_rows.h"
#include "tuner/executor/worker_pool.h"

namespace ndtune {

class Upstream;

/// What jobs work with. All of it is thread-safe and outlives them.
struct JobContext {
  Database& database;
  Catalog& catalog;
  WorkerPool& pool;
  Counters& counters;
  Upstream* upstream = nullptr;
  JobClock clock = {};
};

/// Tunes the sizes that a job has left, storing trials as they come and each result with the job's
/// progress. A size that cannot be tuned adds to the job's `problem`. Throws Stopped, Disturbed, or
/// another exception for a broken environment; the job can then be run again from where it was.
void run_job(const JobContext& context, const Instance& instance, Job& job,
             const std::stop_token& stop, const std::function<void(std::string_view)>& on_phase);

/// `run_job`, or what a test puts in its place.
using JobRunner = std::function<decltype(run_job)>;

}  // namespace ndtune

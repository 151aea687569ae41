#include "server/jobs/attempt.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "tuner/base/error.h"
#include "tuner/pipeline/run.h"

namespace ndtune {
namespace {

/// A job that the daemon dies in this often, with no new trial between, may be the cause.
constexpr int kMostInterruptions = 8;
/// The first wait for other work to leave the device. It doubles, up to the request's `retry`.
constexpr Seconds kFirstDeferral{30};

}  // namespace

AttemptEnd attempt_job(const JobContext& context, const JobRunner& runner, const Instance& instance,
                       Job& job, const std::stop_token& stop,
                       const std::function<void(std::string_view)>& on_phase) {
  const auto end_with = [&](Job::State state, const char* problem) {
    job.problem = problem;
    job.finish(state, context.clock.wall());
  };
  try {
    if (job.request.reason != JobRequest::Reason::user &&
        !context.catalog.is_current_version(job.version)) {
      end_with(Job::State::cancelled, "the kernel has been replaced or removed");
      return {};
    }
    if (job.interruptions >= kMostInterruptions)
      fail(Fault::unusable, "ndtune died again and again while it ran this job");
    job.put_off.clear();
    job.state = Job::State::running;
    context.database.write([&](Sql& sql) { update_job(sql, job); }, Durability::buffered);
    spdlog::info("job {}: starts on {}, for {}", job.id, job.device,
                 job_reason_name(job.request.reason));
    Instance listed = instance;  // under the id that its workers give it
    listed.device.id = device_id(instance.device);
    runner(context, listed, job, stop, on_phase);
    job.finish(job.problem.empty() ? Job::State::done : Job::State::failed, context.clock.wall());
  } catch (const Stopped&) {
    job.state = Job::State::queued;
  } catch (const Disturbed& disturbance) {
    spdlog::info("job {}: put off: {}", job.id, disturbance.what());
    job.put_off = disturbance.what();
    job.spent = {};
    job.state = Job::State::queued;
    return {.delay = back_off(kFirstDeferral, job.deferrals++, job.request.retry)};
  } catch (const InputError& error) {
    end_with(Job::State::failed, error.what());
  } catch (const std::exception& error) {
    end_with(Job::State::failed, error.what());
    return {.accident = true};
  }
  return {};
}

bool save_job(Database& database, const Job& job) {
  if (job.state == Job::State::failed) spdlog::info("job {} failed: {}", job.id, job.problem);
  try {
    database.write([&](Sql& sql) { update_job(sql, job); },
                   job.state == Job::State::cancelled ? Durability::synced : Durability::buffered);
    return true;
  } catch (const std::exception& error) {
    spdlog::error("job {}: {}", job.id, error.what());
    return false;
  }
}

Seconds back_off(Seconds first, int times, Seconds longest) {
  return std::min(longest, Seconds(std::ldexp(first.count(), times)));
}

}  // namespace ndtune

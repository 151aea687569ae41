#include "server/jobs/scheduler.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "server/store/device_rows.h"
#include "tuner/base/error.h"
#include "tuner/pipeline/run.h"

namespace ndtune {
namespace {

using Reason = JobRequest::Reason;

/// A job that the daemon dies in this often, with no new trial between, may be the cause.
constexpr int kMostInterruptions = 8;

/// The wait before a job that failed by accident is tried again. It doubles up to the longest.
constexpr std::chrono::seconds kFirstRetry{5};
constexpr std::chrono::seconds kLongestRetry{3600};

void finish(Job& job, Job::State state) {
  job.state = state;
  job.finished_at = now();
}

bool same_work(const Job& a, const Job& b) {
  return a.version == b.version && a.device == b.device && a.request == b.request;
}

}  // namespace

Scheduler::Scheduler(const JobContext& context, const Demand& demand, bool resume)
    : context_(context), demand_(demand) {
  context_.database.write(
      [&](Sql& sql) {
        for (Job& job : recover_jobs(sql))
          entries_.push_back(
              {.job = std::move(job), .dormant = !resume, .requests = resume ? 1 : 0});
      },
      Durability::buffered);
  dispatcher_ = std::jthread([this](const std::stop_token& stop) { dispatch(stop); });
}

void Scheduler::close() {
  dispatcher_ = {};
  std::vector<std::jthread> threads;  // joined once the lock is free
  const std::scoped_lock lock(mutex_);
  for (Entry& entry : entries_) threads.emplace_back(std::move(entry.thread)).request_stop();
  closed_ = true;
  signal();
}

void Scheduler::signal() {
  ++events_;
  changed_.notify_all();
}

void Scheduler::set_instances(std::vector<Instance> instances) {
  const std::scoped_lock lock(mutex_);
  instances_ = std::move(instances);
  signal();
}

std::int64_t Scheduler::submit(const Kernel& kernel, const std::string& device,
                               const JobRequest& request) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = enqueue(kernel.version, device, request);
  ++entry.requests;
  return entry.job.id;
}

Scheduler::Entry& Scheduler::enqueue(const std::string& version, const std::string& device,
                                     const JobRequest& request) {
  if (std::ranges::none_of(instances_, [&](const Instance& i) { return i.device.id == device; })) {
    fail(Fault::conflict,
         "the device {} is not present on this host, so nothing can be tuned on it", device);
  }
  signal();
  Job job{.version = version, .device = device, .request = request};
  for (Entry& entry : entries_) {
    if (!entry.job.finished() && !entry.cancelled && same_work(entry.job, job)) {
      entry.dormant = false;
      return entry;
    }
  }
  if (entries_.size() >= kLongestQueue)
    fail(Fault::conflict, "{} jobs are waiting; cancel some, or try later", entries_.size());
  const Device model = context_.catalog.device(device);
  // The daemon's own jobs are derived again at each start.
  context_.database.write(
      [&](Sql& sql) {
        save_device(sql, model);  // it may have appeared while the disk was full
        insert_job(sql, job);
      },
      request.reason == Reason::user ? Durability::synced : Durability::buffered);
  entries_.push_back({job});
  return entries_.back();
}

Scheduler::Entry* Scheduler::unfinished_entry(std::int64_t id) {
  const auto entry = std::ranges::find(entries_, id, [](const Entry& e) { return e.job.id; });
  return entry == entries_.end() || entry->job.finished() ? nullptr : &*entry;
}

void Scheduler::cancel(std::int64_t id) {
  const std::scoped_lock lock(mutex_);
  if (Entry* entry = unfinished_entry(id)) cancel(*entry);
}

bool Scheduler::withdraw(std::int64_t id) {
  const std::scoped_lock lock(mutex_);
  Entry* entry = unfinished_entry(id);
  if (entry == nullptr || --entry->requests > 0) return false;
  cancel(*entry);
  return true;
}

void Scheduler::cancel(Entry& entry) {
  entry.cancelled = true;
  entry.thread.request_stop();
  signal();
}

std::vector<Job> Scheduler::unsaved() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Job> jobs;
  jobs.reserve(unsaved_.size());
  for (const auto& [id, job] : unsaved_) jobs.push_back(job);
  return jobs;
}

void Scheduler::recover() {
  const std::scoped_lock lock(mutex_);
  for (; !unsaved_.empty(); unsaved_.erase(unsaved_.begin())) {
    context_.database.write([&](Sql& sql) { update_job(sql, unsaved_.begin()->second); });
  }
  for (auto retry = retries_.begin(); retry != retries_.end();) {
    const Job& job = retry->failed;
    if (retry->due > Clock::now() || entries_.size() >= kLongestQueue / 2) {
      ++retry;
      continue;
    }
    try {
      if (context_.catalog.is_current_version(job.version))
        enqueue(job.version, job.device, job.request).accidents = retry->accidents;
    } catch (const InputError&) {
      // The device is gone. Its return has all kernels planned again.
    }
    retry = retries_.erase(retry);
  }
}

std::string Scheduler::await(std::int64_t id, Seconds limit) const {
  std::unique_lock lock(mutex_);
  std::string phase;
  changed_.wait_for(lock, limit, [&] {
    const auto entry = std::ranges::find(entries_, id, [](const Entry& e) { return e.job.id; });
    const bool over = closed_ || entry == entries_.end() || entry->job.finished();
    phase = over ? "" : entry->phase;
    return over;
  });
  return phase;
}

bool Scheduler::has_pending(Reason reason, const std::string& version,
                            const std::string& device) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(entries_, [&](const Entry& e) {
    return e.job.request.reason == reason && e.job.device == device &&
           (version.empty() || e.job.version == version);
  });
}

std::size_t Scheduler::unfinished() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

bool Scheduler::while_idle(const std::function<void()>& work) {
  const std::scoped_lock lock(mutex_);
  const bool idle =
      std::ranges::all_of(entries_, [](const Entry& e) { return e.physical.empty(); });
  if (idle) work();
  return idle;
}

bool Scheduler::take_device_change() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(device_changed_, false);
}

/// 2: someone is waiting for it. 1: results are missing. 0: results could be better.
int Scheduler::urgency(const Job& job) const {
  if (job.request.reason != Reason::outdated) return job.request.reason == Reason::user ? 2 : 0;
  return demand_.waiting_since(job.version, job.device) ? 2 : 1;
}

void Scheduler::dispatch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    for (Entry& entry : entries_) {
      if (std::exchange(entry.ended, false)) {
        entry.thread = {};
        entry.physical.clear();
      }
      if (entry.cancelled && entry.physical.empty() && !entry.job.finished()) {
        finish(entry.job, Job::State::cancelled);
        if (!save(entry.job)) unsaved_[entry.job.id] = entry.job;
        signal();
      }
    }
    entries_.remove_if([](const Entry& entry) { return entry.job.finished(); });
    for (const Instance& instance : instances_) fill(instance);
    // Lookups, windows and delays change the order without a signal.
    const std::uint64_t seen = events_;
    changed_.wait_for(lock, stop, entries_.empty() ? Seconds(3600) : Seconds(0.1),
                      [&] { return events_ != seen; });
  }
}

/// Starts the most urgent job on an instance's hardware, or clears the way for it.
void Scheduler::fill(const Instance& instance) {
  Entry* next = nullptr;
  const Instance* target = nullptr;
  const auto rank = [&](const Job& job) {
    return std::pair(
        -urgency(job),
        demand_.waiting_since(job.version, job.device).value_or(Clock::time_point::max()));
  };
  for (Entry& entry : entries_) {
    const auto way = std::ranges::find_if(instances_, [&](const Instance& other) {
      return other.physical == instance.physical && other.device.id == entry.job.device;
    });
    if (way != instances_.end() && entry.physical.empty() && !entry.dormant &&
        entry.not_before <= Clock::now() && entry.job.request.window.contains(now()) &&
        (next == nullptr || rank(entry.job) < rank(next->job))) {
      next = &entry;
      target = &*way;
    }
  }
  if (next == nullptr) return;
  const auto is_free = [&](const Instance& other) {
    return std::ranges::find(entries_, other.physical, &Entry::physical) == entries_.end();
  };
  if (is_free(instance)) {
    next->physical = instance.physical;
    next->thread = std::jthread([this, next, job = next->job, on = *target](
                                    const std::stop_token& stop) { run(*next, job, on, stop); });
    return;
  }
  Entry& running = *std::ranges::find(entries_, instance.physical, &Entry::physical);
  const bool has_twin = std::ranges::any_of(instances_, [&](const Instance& other) {
    return other.device.id == next->job.device && is_free(other);
  });
  if (!has_twin && urgency(running.job) < urgency(next->job)) running.thread.request_stop();
}

/// Leaves the job finished, or queued until the time returned.
Scheduler::Clock::time_point Scheduler::attempt(Entry& entry, Job& job, const Instance& instance,
                                                const std::stop_token& stop) {
  const auto later = [&](Seconds delay) {
    job.state = Job::State::queued;
    return Clock::now() + std::chrono::duration_cast<Clock::duration>(delay);
  };
  try {
    if (job.request.reason != Reason::user && !context_.catalog.is_current_version(job.version)) {
      job.problem = "the kernel has been replaced or removed";
      finish(job, Job::State::cancelled);
      return {};
    }
    if (job.interruptions >= kMostInterruptions)
      fail(Fault::unusable, "ndtune died again and again while it ran this job");
    job.put_off.clear();
    job.state = Job::State::running;
    context_.database.write([&](Sql& sql) { update_job(sql, job); }, Durability::buffered);
    spdlog::info("job {}: starts on {}, for {}", job.id, job.device,
                 job_reason_name(job.request.reason));
    Instance listed = instance;  // under the id that its workers give it
    listed.device.id = device_id(instance.device);
    run_job(context_, listed, job, stop, [&](std::string_view phase) {
      const std::scoped_lock lock(mutex_);
      entry.phase = phase;
    });
    finish(job, job.problem.empty() ? Job::State::done : Job::State::failed);
  } catch (const Stopped&) {
    return later(Seconds(0));
  } catch (const Disturbed& disturbance) {
    spdlog::info("job {}: put off: {}", job.id, disturbance.what());
    job.put_off = disturbance.what();
    job.spent = {};
    return later(
        std::min(job.request.retry, Seconds(std::ldexp(30, std::min(job.deferrals++, 16)))));
  } catch (const InputError& error) {
    job.problem = error.what();
    finish(job, Job::State::failed);
  } catch (const std::exception& error) {
    fail_by_accident(entry, job, error.what());
  }
  return {};
}

void Scheduler::fail_by_accident(const Entry& entry, Job& job, const std::string& cause) {
  job.problem = cause;
  finish(job, Job::State::failed);
  const std::scoped_lock lock(mutex_);
  device_changed_ = true;  // a device that has gone or changed is the usual cause
  if (job.request.reason == Reason::user || entry.cancelled) return;
  std::erase_if(retries_, [&](const Retry& retry) { return same_work(retry.failed, job); });
  const auto delay = std::min(kLongestRetry, kFirstRetry * (1 << std::min(entry.accidents, 16)));
  retries_.push_back({job, entry.accidents + 1, Clock::now() + delay});
}

bool Scheduler::save(const Job& job) {
  if (job.state == Job::State::failed) spdlog::info("job {} failed: {}", job.id, job.problem);
  try {
    context_.database.write(
        [&](Sql& sql) { update_job(sql, job); },
        job.state == Job::State::cancelled ? Durability::synced : Durability::buffered);
    return true;
  } catch (const std::exception& error) {
    spdlog::error("job {}: {}", job.id, error.what());
    return false;
  }
}

void Scheduler::run(Entry& entry, Job job, const Instance& instance, const std::stop_token& stop) {
  const Clock::time_point not_before = attempt(entry, job, instance, stop);
  const bool saved = save(job);
  const std::scoped_lock lock(mutex_);
  if (!saved && job.finished()) unsaved_[job.id] = job;
  entry.job = std::move(job);
  entry.not_before = not_before;
  entry.phase.clear();
  entry.ended = true;
  signal();
}

}  // namespace ndtune

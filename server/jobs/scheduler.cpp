#include "server/jobs/scheduler.h"

#include <algorithm>

#include "server/jobs/attempt.h"
#include "server/store/device_rows.h"
#include "tuner/base/error.h"

namespace ndtune {
namespace {

using Reason = JobRequest::Reason;

/// Lookups, windows and delays change which job is next, and send no signal.
constexpr Seconds kRecheckEvery{0.1};
/// With an empty queue, only a signal brings work.
constexpr Seconds kIdleWait{3600};

}  // namespace

Scheduler::Scheduler(JobContext context, const Demand& demand, bool resume, JobRunner runner)
    : context_(std::move(context)), demand_(demand), runner_(std::move(runner)) {
  context_.database.write(
      [&](Sql& sql) {
        for (Job& job : recover_jobs(sql))
          entries_.push_back(
              {.job = std::move(job), .dormant = !resume, .requests = resume ? 1 : 0});
      },
      Durability::buffered);
  dispatcher_ = std::jthread([this](const std::stop_token& stop) { keep_dispatching(stop); });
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
  Job job{.version = version,
          .device = device,
          .request = request,
          .created_at = context_.clock.wall()};
  for (Entry& entry : entries_) {
    if (!entry.job.finished() && !entry.cancelled && entry.job.does_same_work(job)) {
      entry.dormant = false;
      return entry;
    }
  }
  if (entries_.size() >= kLongestQueue)
    fail(Fault::conflict, "{} jobs are waiting; cancel some, or try later", entries_.size());
  const Device model = context_.catalog.device(device);
  // The daemon plans its own jobs again at each start, so only a user's must reach the disk.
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
  retries_.offer_due(context_.clock.steady(), [&](const RetryList::Retry& retry) {
    if (entries_.size() >= kLongestQueue / 2) return false;
    const Job& job = retry.failed;
    try {
      if (context_.catalog.is_current_version(job.version))
        enqueue(job.version, job.device, job.request).accidents = retry.accidents;
    } catch (const InputError&) {
      // The device is gone. All kernels are planned again when it returns.
    }
    return true;
  });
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

Scheduler::Urgency Scheduler::urgency(const Job& job) const {
  if (job.request.reason == Reason::user) return Urgency::awaited;
  if (job.request.reason != Reason::outdated) return Urgency::improvement;
  return demand_.waiting_since(job.version, job.device) ? Urgency::awaited : Urgency::missing;
}

/// The more urgent job goes first, and then the one for which apps have waited longer.
bool Scheduler::goes_before(const Job& a, const Job& b) const {
  const auto since = [&](const Job& job) {
    return demand_.waiting_since(job.version, job.device).value_or(JobClock::Instant::max());
  };
  return std::pair(urgency(b), since(a)) < std::pair(urgency(a), since(b));
}

void Scheduler::keep_dispatching(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    dispatch_locked();
    const std::uint64_t seen = events_;
    changed_.wait_for(lock, stop, entries_.empty() ? kIdleWait : kRecheckEvery,
                      [&] { return events_ != seen; });
  }
}

std::vector<std::int64_t> Scheduler::dispatch() {
  const std::scoped_lock lock(mutex_);
  if (!closed_) dispatch_locked();
  std::vector<std::int64_t> running;
  for (const Entry& entry : entries_) {
    if (!entry.physical.empty() && !entry.ended) running.push_back(entry.job.id);
  }
  return running;
}

void Scheduler::dispatch_locked() {
  for (Entry& entry : entries_) {
    if (std::exchange(entry.ended, false)) {
      entry.thread = {};
      entry.physical.clear();
    }
    if (entry.cancelled && entry.physical.empty() && !entry.job.finished()) {
      entry.job.finish(Job::State::cancelled, context_.clock.wall());
      if (!save_job(context_.database, entry.job)) unsaved_[entry.job.id] = entry.job;
      signal();
    }
  }
  entries_.remove_if([](const Entry& entry) { return entry.job.finished(); });
  for (const Instance& instance : instances_) fill(instance);
}

/// Starts the most urgent job on an instance's hardware, or stops a less urgent one for it.
void Scheduler::fill(const Instance& instance) {
  Entry* next = nullptr;
  const Instance* target = nullptr;
  for (Entry& entry : entries_) {
    const auto way = std::ranges::find_if(instances_, [&](const Instance& other) {
      return other.physical == instance.physical && other.device.id == entry.job.device;
    });
    if (way != instances_.end() && entry.physical.empty() && !entry.dormant &&
        entry.not_before <= context_.clock.steady() &&
        entry.job.request.window.contains(context_.clock.wall()) &&
        (next == nullptr || goes_before(entry.job, next->job))) {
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

void Scheduler::run(Entry& entry, Job job, const Instance& instance, const std::stop_token& stop) {
  const AttemptEnd end =
      attempt_job(context_, runner_, instance, job, stop, [&](std::string_view phase) {
        const std::scoped_lock lock(mutex_);
        entry.phase = phase;
      });
  const bool saved = save_job(context_.database, job);
  const std::scoped_lock lock(mutex_);
  if (!saved && job.finished()) unsaved_[job.id] = job;
  entry.job = std::move(job);
  entry.not_before = context_.clock.after(end.delay);
  entry.phase.clear();
  entry.ended = true;
  if (end.accident) {
    device_changed_ = true;  // a device that has gone or changed is the usual cause
    if (entry.job.request.reason != Reason::user && !entry.cancelled)
      retries_.add(entry.job, entry.accidents, context_.clock);
  }
  signal();
}

}  // namespace ndtune

#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <thread>

#include "server/jobs/demand.h"
#include "server/jobs/retry_list.h"
#include "server/jobs/runner.h"

namespace ndtune {

/// Runs jobs: one at a time on each physical device, and devices side by side. A job that someone
/// is waiting for goes first, and a background job steps aside for it and resumes later.
/// Thread-safe. Its owner must hold the StateLock.
class Scheduler {
 public:
  static constexpr std::size_t kLongestQueue = 1000;

  /// With `resume`, it also takes up the jobs that earlier processes left.
  Scheduler(JobContext context, const Demand& demand, bool resume, JobRunner runner = run_job);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { close(); }

  /// Stops running jobs, which stay queued, starts no more, and ends every `await`.
  void close();

  /// Their devices have the ids that the catalog gave them.
  void set_instances(std::vector<Instance> instances);

  /// Returns the job's id, which is that of an unfinished job if it asks for just the same.
  /// Throws InputError if the device is absent or the queue is full.
  std::int64_t submit(const Kernel& kernel, const std::string& device, const JobRequest& request);
  /// Does nothing to a finished job. A running one stops within a moment.
  void cancel(std::int64_t id);
  /// Takes back one `submit` of the job, and cancels it if that was the last. True if it was.
  bool withdraw(std::int64_t id);
  /// Jobs that have ended although the database, which could not be written, does not say so yet.
  [[nodiscard]] std::vector<Job> unsaved() const;
  /// Stores those, and queues again the daemon's own jobs that failed by accident, once they are
  /// due. Throws while the database cannot be written.
  void recover();
  /// Returns when the job has finished, or after `limit`, with its phase if it is running.
  std::string await(std::int64_t id, Seconds limit) const;

  /// Whether a job for `reason` is unfinished on this device. An empty version means any.
  [[nodiscard]] bool has_pending(JobRequest::Reason reason, const std::string& version,
                                 const std::string& device) const;
  [[nodiscard]] std::size_t unfinished() const;
  /// Runs `work` if no job is running, and keeps any from starting meanwhile.
  bool while_idle(const std::function<void()>& work);
  /// Whether a job has failed, since the last call, in a way that suggests a changed device.
  bool take_device_change();

  /// Clears away the jobs that have ended, and starts or pre-empts others as is due. Returns the
  /// ids of those that hold a device, oldest first. The scheduler's own thread does this on each
  /// change.
  std::vector<std::int64_t> dispatch();

 private:
  enum class Urgency : std::uint8_t {
    improvement,  ///< there are results, which could be better
    missing,      ///< results are missing
    awaited,      ///< a user or an app is waiting for them
  };

  struct Entry {
    Job job;               ///< its thread works on a copy
    bool dormant = false;  ///< an earlier process left it, and nobody has asked for it again
    int requests = 0;      ///< submissions that have not been withdrawn
    int accidents = 0;     ///< how many earlier jobs for the same work failed by accident
    JobClock::Instant not_before = {};
    std::string physical = {};  ///< the hardware that it holds, while it runs
    std::string phase = {};
    bool cancelled = false;
    bool ended = false;  ///< its thread is done, and can be joined
    std::jthread thread = {};
  };

  void signal();
  Entry& enqueue(const std::string& version, const std::string& device, const JobRequest& request);
  [[nodiscard]] Entry* unfinished_entry(std::int64_t id);
  void cancel(Entry& entry);
  void keep_dispatching(const std::stop_token& stop);
  void dispatch_locked();
  void fill(const Instance& instance);
  void run(Entry& entry, Job job, const Instance& instance, const std::stop_token& stop);
  [[nodiscard]] Urgency urgency(const Job& job) const;
  [[nodiscard]] bool goes_before(const Job& a, const Job& b) const;

  JobContext context_;
  const Demand& demand_;
  JobRunner runner_;
  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  std::vector<Instance> instances_;
  std::list<Entry> entries_;
  std::map<std::int64_t, Job> unsaved_;
  RetryList retries_;
  bool device_changed_ = false;
  bool closed_ = false;
  std::uint64_t events_ = 0;
  std::jthread dispatcher_;
};

}  // namespace ndtune

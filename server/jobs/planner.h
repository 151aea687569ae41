#pragma once

#include <deque>

#include "server/jobs/scheduler.h"

namespace ndtune {

/// Decides which jobs the daemon starts unasked. `queue_outdated` is thread-safe; the others belong
/// to one thread.
class Planner {
 public:
  /// Anyone who can look up a size can have it tuned, so these limit the cost.
  static constexpr std::size_t kDemandJobsPerHour = 12;
  static constexpr std::size_t kMostDemandSizes = 32;
  static constexpr std::int64_t kMostDemandBytes = std::int64_t{4} << 30;

  /// `budget` is for each size that it queues.
  Planner(JobContext context, Scheduler& scheduler, Demand& demand, Seconds budget)
      : context_(std::move(context)), scheduler_(scheduler), demand_(demand), budget_(budget) {}

  /// Queues, on every present device, the sizes that lack a result, or have one from another driver
  /// or one that needs a check. Returns the jobs' ids.
  std::vector<std::int64_t> queue_outdated(const std::string& name);
  /// Queues a retune wherever a schedule is due. However many runs were missed, that is one.
  void queue_scheduled(const std::vector<Registration>& kernels, Timestamp at);
  /// Queues at most one size per device that apps keep asking for.
  void queue_demanded();

  /// The daemon's own jobs take half of the queue, and another quarter for kernels that lookups are
  /// waiting for. The rest is left to users.
  [[nodiscard]] bool has_room(bool is_awaited = false) const {
    return scheduler_.unfinished() < Scheduler::kLongestQueue * (is_awaited ? 3 : 2) / 4;
  }

 private:
  void queue_retune(const Registration& registration, const Device& device,
                    const Schedule& schedule, Timestamp at);
  [[nodiscard]] static bool may_tune(const Demand::Wish& wish, const ResultTable& table);

  JobContext context_;
  Scheduler& scheduler_;
  Demand& demand_;
  Seconds budget_;
  std::map<std::string, std::deque<JobClock::Instant>>
      demand_jobs_;  ///< the last hour's, by device
};

}  // namespace ndtune

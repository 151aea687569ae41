#pragma once

#include <algorithm>
#include <deque>
#include <functional>

#include "server/jobs/attempt.h"

namespace ndtune {

/// Jobs that failed by accident, each with the time at which to queue its work again. Not
/// thread-safe.
class RetryList {
 public:
  /// The wait doubles with each accident, up to the longest.
  static constexpr Seconds kFirstWait{5};
  static constexpr Seconds kLongestWait{3600};

  struct Retry {
    Job failed;
    int accidents = 0;  ///< of all the jobs for this work so far
    JobClock::Instant due;
  };

  /// Replaces any earlier retry of the same work.
  void add(const Job& failed, int earlier_accidents, const JobClock& clock) {
    std::erase_if(retries_,
                  [&](const Retry& retry) { return retry.failed.does_same_work(failed); });
    retries_.push_back({failed, earlier_accidents + 1,
                        clock.after(back_off(kFirstWait, earlier_accidents, kLongestWait))});
  }

  /// Offers each retry that is due to `take`, and forgets those for which it returns true.
  void offer_due(JobClock::Instant at, const std::function<bool(const Retry&)>& take) {
    for (auto retry = retries_.begin(); retry != retries_.end();)
      retry = retry->due <= at && take(*retry) ? retries_.erase(retry) : std::next(retry);
  }

 private:
  std::deque<Retry> retries_;
};

}  // namespace ndtune

#pragma once

#include <sched.h>
#include <sys/types.h>

#include <utility>
#include <vector>

namespace ndtune::worker {

/// While it lives, each of this process's other threads is pinned to one core, round robin.
///
/// A CPU driver wakes its threads for each launch, and the system often puts two of them on one
/// core for the first milliseconds, which doubles a short launch's time at random. They are
/// unpinned afterwards, because the same threads also compile, beside those of other workers.
class ThreadSpread {
 public:
  ThreadSpread();
  ThreadSpread(const ThreadSpread&) = delete;
  ThreadSpread& operator=(const ThreadSpread&) = delete;
  ~ThreadSpread();

 private:
  std::vector<std::pair<pid_t, cpu_set_t>> before_;
};

}  // namespace ndtune::worker

#include "tuner/worker/thread_spread.h"

#include <unistd.h>

#include <filesystem>

#include "tuner/base/text.h"

namespace ndtune::worker {

ThreadSpread::ThreadSpread() {
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    const auto thread =
        static_cast<pid_t>(parse_integer(task.path().filename().string()).value_or(0));
    cpu_set_t allowed{};
    if (thread == gettid() || sched_getaffinity(thread, sizeof allowed, &allowed) != 0) continue;
    // Threads are listed in the order of their creation, so those of one pool get different cores.
    auto skip = static_cast<int>(before_.size()) % CPU_COUNT(&allowed);
    std::size_t core = 0;
    while (!CPU_ISSET(core, &allowed) || skip-- > 0) ++core;
    cpu_set_t one{};
    CPU_SET(core, &one);
    sched_setaffinity(thread, sizeof one, &one);
    before_.emplace_back(thread, allowed);
  }
}

ThreadSpread::~ThreadSpread() {
  for (const auto& [thread, allowed] : before_) sched_setaffinity(thread, sizeof allowed, &allowed);
}

}  // namespace ndtune::worker

#include "tuner/executor/launches.h"

#include <algorithm>

namespace ndtune {

void Launches::start(WorkerSession& session, std::function<Trial()> launch) {
  std::packaged_task<Trial()> task(std::move(launch));
  Launch started{&session, task.get_future()};
  started.thread = std::jthread([this, task = std::move(task)]() mutable {
    task();
    const std::scoped_lock lock(mutex_);
    finished_.notify_one();
  });
  launches_.push_back(std::move(started));
}

std::pair<WorkerSession*, Trial> Launches::await_any() {
  auto first = launches_.end();
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] {
    first = std::ranges::find_if(launches_, [](const Launch& launch) {
      return launch.trial.wait_for(Seconds(0)) == std::future_status::ready;
    });
    return first != launches_.end();
  });
  lock.unlock();
  Launch done = std::move(*first);
  launches_.erase(first);
  return {done.session, done.trial.get()};
}

bool Launches::occupies(const WorkerSession& session) const {
  return std::ranges::count(launches_, &session, &Launch::session) > 0;
}

}  // namespace ndtune

#include "tuner/executor/worker_pool.h"

#include <algorithm>

namespace ndtune {

std::unique_ptr<WorkerProcess> WorkerPool::take(const Instance& instance) {
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(
        idle_, [&](const Idle& idle) { return idle.instance == instance && idle.worker->alive(); });
    if (found != idle_.end()) {
      auto worker = std::move(found->worker);
      idle_.erase(found);
      return worker;
    }
  }
  return std::make_unique<WorkerProcess>(setup_, instance.driver_library);
}

void WorkerPool::put_back(const Instance& instance, std::unique_ptr<WorkerProcess> worker) {
  const std::scoped_lock lock(mutex_);
  idle_.push_front({instance, std::move(worker), setup_.clock->steady()});
}

void WorkerPool::retire(Seconds idle) {
  std::list<Idle> retired;
  {
    const std::scoped_lock lock(mutex_);
    const Seconds cutoff = setup_.clock->steady() - idle;
    const auto first =
        std::ranges::find_if(idle_, [&](const Idle& entry) { return entry.since <= cutoff; });
    retired.splice(retired.end(), idle_, first, idle_.end());
  }
  for (const Idle& entry : retired) entry.worker->kill();
}

void WorkerPool::kill_idle() {
  const std::scoped_lock lock(mutex_);
  for (const Idle& entry : idle_) entry.worker->kill();
}

protocol::DeviceChoice WorkerPool::choice_of(const Instance& instance) const {
  const std::filesystem::path cache = setup_.cache / "programs";
  std::error_code ignored;
  std::filesystem::create_directories(cache, ignored);
  return {instance.index, cache};
}

std::shared_lock<std::shared_mutex> WorkerPool::share_host() {
  const std::scoped_lock queued(turnstile_);
  return std::shared_lock(host_);
}

std::unique_lock<std::shared_mutex> WorkerPool::own_host() {
  const std::scoped_lock queued(turnstile_);
  return std::unique_lock(host_);
}

}  // namespace ndtune

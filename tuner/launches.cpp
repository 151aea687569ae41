#include "tuner/launches.h"

#include <algorithm>

namespace ndtune {

void Launches::start(Station& station, std::function<Trial()> launch) {
  std::packaged_task<Trial()> task(std::move(launch));
  Launch started{&station, task.get_future()};
  started.thread = std::jthread([this, task = std::move(task)]() mutable {
    task();
    const std::scoped_lock lock(mutex_);
    finished_.notify_one();
  });
  launches_.push_back(std::move(started));
}

std::pair<Station*, Trial> Launches::await_any() {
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
  return {done.station, done.trial.get()};
}

bool Launches::occupies(const Station& station) const {
  return std::ranges::count(launches_, &station, &Launch::station) > 0;
}

}  // namespace ndtune

#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <thread>

#include "tuner/station.h"

namespace ndtune {

/// The launches that stations have under way, each on a thread of its own. It waits for them when
/// it is destroyed. For use by one thread at a time.
class Launches {
 public:
  /// The station is `launch`'s alone until `await_any` gives it back.
  void start(Station& station, std::function<Trial()> launch);
  /// The first to finish, or what it threw. There must be one under way.
  std::pair<Station*, Trial> await_any();
  /// Waits for all, and drops what they found.
  void clear() { launches_.clear(); }

  [[nodiscard]] bool occupies(const Station& station) const;
  [[nodiscard]] std::size_t size() const { return launches_.size(); }

 private:
  struct Launch {
    Station* station;
    std::future<Trial> trial;
    std::jthread thread = {};
  };

  std::mutex mutex_;
  std::condition_variable finished_;
  std::list<Launch> launches_;
};

}  // namespace ndtune

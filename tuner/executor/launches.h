#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <thread>

#include "tuner/executor/worker_session.h"

namespace ndtune {

/// The launches that sessions have under way, each on a thread of its own. It waits for them when
/// it is destroyed. For use by one thread at a time.
class Launches {
 public:
  /// The session is `launch`'s alone until `await_any` gives it back.
  void start(WorkerSession& session, std::function<Trial()> launch);
  /// The first to finish, or what it threw. There must be one under way.
  std::pair<WorkerSession*, Trial> await_any();
  /// Waits for all, and drops what they found.
  void clear() { launches_.clear(); }

  [[nodiscard]] bool occupies(const WorkerSession& session) const;
  [[nodiscard]] std::size_t size() const { return launches_.size(); }

 private:
  struct Launch {
    WorkerSession* session;
    std::future<Trial> trial;
    std::jthread thread = {};
  };

  std::mutex mutex_;
  std::condition_variable finished_;
  std::list<Launch> launches_;
};

}  // namespace ndtune

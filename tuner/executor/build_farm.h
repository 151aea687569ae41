#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <thread>

#include "tuner/executor/worker_session.h"

namespace ndtune {

/// Builds programs in worker processes, into the shared cache, while the device measures others.
/// Drivers build one program at a time per process, so threads would not do. Not thread-safe.
class BuildFarm {
 public:
  /// The reference's program counts as built.
  BuildFarm(const Assignment& assignment, Size size, const Config& reference, std::size_t builders);

  BuildFarm(const BuildFarm&) = delete;
  BuildFarm& operator=(const BuildFarm&) = delete;
  ~BuildFarm();

  /// Whether a program that is submitted now would soon be built.
  [[nodiscard]] bool has_room() const;
  /// Does nothing if the same program has been submitted before.
  void submit(const Config& config);
  [[nodiscard]] bool is_pending(const Config& config) const;
  /// Why the configuration's program did not build, if it is known not to.
  [[nodiscard]] std::optional<Trial> failure(const Config& config) const;

  /// Returns when a build has finished since the last call. While builders are still starting,
  /// `helper` does one.
  void await(WorkerSession& helper, const std::stop_token& stop);

 private:
  void start_builders();
  void work(const std::stop_token& stop);
  void build_next(WorkerSession& session, std::unique_lock<std::mutex>& lock);
  [[nodiscard]] std::string key(const Config& config) const;

  const Assignment& assignment_;
  Size size_;
  std::size_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Config> queue_;
  std::map<std::string, std::optional<Trial>> builds_;  ///< empty while pending
  std::size_t pending_ = 0;
  std::size_t ready_builders_ = 0;
  std::size_t starting_ = 0;
  bool build_finished_ = false;  ///< since the last `await`
  bool closing_ = false;
  std::vector<std::jthread> builders_;  ///< last, so that they stop first
};

}  // namespace ndtune

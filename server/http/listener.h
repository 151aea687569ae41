#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "tuner/base/descriptor.h"

namespace ndtune {

/// A listening socket that gives each connection a thread, so that idle ones delay no other.
/// cpp-httplib's own has a fixed pool, a backlog of 5, and shares its port with a second daemon.
class Listener {
 public:
  static constexpr std::size_t kMostConnections = 4096;

  /// Binds HOST:PORT, where port 0 means any. Throws InputError.
  explicit Listener(const std::string& address);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { stop(); }

  /// How this host reaches it.
  [[nodiscard]] const std::string& url() const { return url_; }

  /// `serve` gets each socket on a thread of its own, and must not close it.
  void start(std::function<void(int)> serve);
  /// Shuts every connection down and waits for its thread.
  void stop();

 private:
  static constexpr std::size_t kSpareThreads = 4;

  bool add_thread(void (Listener::*job)());
  void work();
  void serve(const Descriptor& connection, std::unique_lock<std::mutex>& lock);
  void take_up_slow();

  Descriptor socket_;
  std::string url_;
  std::function<void(int)> serve_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::set<int> connections_;
  std::deque<Descriptor> slow_;  ///< accepted before their first head was whole; a thread is coming
  std::size_t threads_ = 0;
  std::size_t waiting_ = 0;
  bool stopping_ = false;
};

}  // namespace ndtune

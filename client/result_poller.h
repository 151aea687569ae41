#pragma once

#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <thread>

#include "client/kernel_key.h"
#include "client/remote/connection.h"

namespace ndtune::client {

struct PollerOptions {
  std::string url;  ///< empty: that of the daemon of `state`, or else the usual one
  std::string token;
  std::filesystem::path state;
  std::filesystem::path cache;  ///< empty: none
  Seconds deadline;
  Seconds refresh;
};

/// Keeps keys current from the daemon, on a thread of its own, so that no caller is held up by
/// the network for longer than the deadline. Thread-safe.
class ResultPoller {
 public:
  struct Hooks {
    /// Runs on the poller's thread before a new table replaces the previous one.
    std::function<void(const KernelKey&, const ResultTable* previous, const ResultTable& next,
                       const std::stop_token&)>
        preparing;
    std::function<void()> changed;
  };

  ResultPoller(PollerOptions options, Hooks hooks);
  ResultPoller(const ResultPoller&) = delete;
  ResultPoller& operator=(const ResultPoller&) = delete;
  ~ResultPoller();

  /// The first call for a key waits for the daemon, and failing that reads the disk cache.
  /// The key must outlive the poller.
  Knowledge know(const KernelKey& key, std::span<const std::int64_t> size);
  /// While it lives and its `used` keeps being set, the daemon hears of the size.
  std::shared_ptr<Interest> declare_interest(const KernelKey& key, const Size& size);
  /// A call on the caller's thread, after which all keys are fetched again. Throws Unreachable.
  Response send_now(const Request& request);

 private:
  using Clock = std::chrono::steady_clock;
  struct State {
    Knowledge knowledge;
    std::string etag;    ///< only the poller's thread uses it
    bool tried = false;  ///< the daemon has had its first chance
    bool cache_read = false;
    Clock::time_point due;
    Clock::time_point deadline;
    Size first_size;  ///< empty once the daemon has been told
    std::vector<std::weak_ptr<Interest>> interests;
  };

  void run(const std::stop_token& stop);
  void fetch(const KernelKey& key, State& state, const std::stop_token& stop);
  static std::string take_wanted_sizes(State& state);
  Response send(const Request& request);
  [[nodiscard]] DaemonAddress address() const;
  [[nodiscard]] std::filesystem::path cache_file(const KernelKey& key,
                                                 const std::string& device) const;
  void read_cache(const KernelKey& key, Knowledge& knowledge) const;
  void write_cache(const KernelKey& key, const std::string& body) const;

  PollerOptions options_;
  Hooks hooks_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<const KernelKey*, State> states_;
  std::shared_ptr<Connection> connection_;  ///< set during a call
  bool closing_ = false;
  bool ended_ = false;
  std::jthread thread_;
};

}  // namespace ndtune::client

#pragma once

#include <condition_variable>
#include <thread>

#include "client/remote/connection.h"
#include "server/store/catalog.h"
#include "server/store/record_rows.h"

namespace ndtune {

struct UpstreamOptions {
  DaemonAddress address;
  Seconds every{60};
};

/// Keeps a node's results in step with a central daemon's, for the kernels that are registered here
/// and the models that are present. Each round compares the two sides, so nothing is queued, and
/// nothing is lost if either side stops or loses its state. The two may store a model under
/// different ids, so requests name it by `device_id`. Thread-safe.
class Upstream {
 public:
  Upstream(UpstreamOptions options, Database& database, Catalog& catalog);

  /// Starts a round soon.
  void wake();
  /// Returns once a fresh round is over, or after a few seconds, or at once if the upstream is
  /// away.
  void catch_up(const std::stop_token& stop);
  /// False if another node is tuning this. Otherwise the others wait for about `budget`.
  bool claim(const Kernel& kernel, const Device& device, const Size& size, Seconds budget,
             const std::stop_token& stop);

 private:
  /// What is known of one device model.
  struct Model {
    std::string etag;
    Revisions theirs;
    /// By version, our stamp and theirs when the two were last in step.
    std::map<std::string, std::pair<std::int64_t, std::int64_t>> synced;
  };

  void run(const std::stop_token& stop);
  /// Returns what the upstream has refused, if anything.
  std::string exchange(const Device& device, Model& model);
  /// Returns their results, by size.
  std::map<Size, Result> pull(const Kernel& kernel, const Device& device);
  /// True if that changed anything there.
  bool push(const Registration& registration, const Kernel& kernel, const Device& device,
            const std::map<Size, Result>& theirs);
  /// Throws InputError if it refuses this request, and Unreachable if it would refuse any.
  Response send(const Request& request);

  UpstreamOptions options_;
  Database& database_;
  Catalog& catalog_;
  Connection connection_;
  std::string node_;  ///< names this process in claims
  std::map<std::string, Model> models_;
  std::stop_token stop_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::uint64_t wanted_ = 0;  ///< counts calls for a round
  std::uint64_t done_ = 0;    ///< how many of them have been met
  bool away_ = false;         ///< the last round failed
  bool slow_ = false;         ///< a job has given up waiting for this round
  std::jthread thread_;
};

}  // namespace ndtune

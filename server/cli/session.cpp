#include "server/cli/session.h"

#include <spdlog/spdlog.h>

#include "server/cli/signals.h"
#include "server/http/api.h"

namespace ndtune {
namespace {

/// Generous, because a command may import or export a whole database.
constexpr Seconds kReplyPatience{120};
constexpr std::size_t kLargestDaemonReply = std::size_t{1} << 30;
/// While another command holds the state, this one says so after about a second.
constexpr Seconds kLockPollEvery{0.1};
constexpr int kSilentLockTries = 10;

}  // namespace

Session::Session(const StateOrDaemon& where, bool runs_jobs) {
  const auto connect = [&](DaemonAddress address) {
    daemon_.emplace(std::move(address), kReplyPatience, kLargestDaemonReply);
  };
  if (where.url) {
    connect({*where.url, std::string(trim(environment("NDTUNE_TOKEN")))});
    return;
  }
  const std::filesystem::path folder = make_state_folder(where.state);
  for (int tries = 0;; ++tries) {
    if (auto address = find_daemon(folder)) {
      connect(std::move(*address));
      return;
    }
    if (runs_jobs) lock_ = StateLock::acquire(folder);
    if (lock_ || !runs_jobs) break;
    if (tries == kSilentLockTries)
      spdlog::warn("waiting for another ndtune that is using {}", folder.string());
    if (await_stop_signal(kLockPollEvery)) throw Stopped();
  }
  service_.emplace(ServiceOptions{
      .state = folder,
      .role = runs_jobs ? ServiceOptions::Role::tuner : ServiceOptions::Role::reader});
}

std::string Session::send(const Request& request) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor sets one of the two
  Response response = daemon_ ? daemon_->send(request) : respond(*service_, request, true);
  if (response.status == 401)
    throw std::runtime_error("the daemon wants its token; with --url, put it in NDTUNE_TOKEN");
  if (!response.ok()) throw std::runtime_error(problem_detail(response));
  return std::move(response.body);
}

}  // namespace ndtune

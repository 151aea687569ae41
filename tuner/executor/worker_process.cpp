#include "tuner/executor/worker_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>

#include "tuner/base/running_clock.h"
#include "tuner/base/spawn.h"
#include "tuner/executor/host.h"

namespace ndtune {
namespace {

using Clock = RunningClock;

/// What compilers write fits in this with room to spare.
constexpr off_t kBuildBytes = off_t{8} << 20;

std::vector<std::string> environment_for(const WorkerSetup& setup,
                                         const std::string& driver_library) {
  // The user's own choices stand. A worker has one queue, and NVIDIA's default of eight channels
  // to the device makes a context three times as slow to open and close.
  std::map<std::string, std::string> variables{{"POCL_CACHE_DIR", setup.cache / "pocl"},
                                               {"CUDA_CACHE_PATH", setup.cache / "cuda"},
                                               {"CUDA_DEVICE_MAX_CONNECTIONS", "1"}};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (!text.starts_with("NDTUNE_"))
      variables[std::string(text.substr(0, equals))] = text.substr(equals + 1);
  }
  variables.erase("NOTIFY_SOCKET");  // only the daemon speaks to systemd
  // ocl-icd reads the first and the Khronos loader the second.
  variables["OCL_ICD_VENDORS"] = variables["OCL_ICD_FILENAMES"] = driver_library;
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

}  // namespace

WorkerProcess::WorkerProcess(const WorkerSetup& setup, const std::string& driver_library)
    : build_folders_{setup.cache, "/tmp"} {
  for (const char* name : {"POCL_CACHE_DIR", "TMPDIR"}) {
    if (const char* folder = secure_getenv(name)) build_folders_.emplace_back(folder);
  }
  Child child =
      spawn_child(setup.executable, {"ndtune", "worker"}, environment_for(setup, driver_library));
  pid_ = child.pid;
  requests_ = std::move(child.requests);
  replies_ = std::move(child.replies);
  errors_ = std::move(child.errors);
}

WorkerProcess::~WorkerProcess() {
  kill();
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void WorkerProcess::kill() {
  if (!std::exchange(killed_, true)) ::kill(-pid_, SIGKILL);
}

void WorkerProcess::set_paused(bool paused) {
  paused_ = paused;
  ::kill(-pid_, paused ? SIGSTOP : SIGCONT);
}

bool WorkerProcess::alive() const {
  pollfd replies{replies_.get(), 0, 0};
  return !killed_ && poll(&replies, 1, 0) == 0;
}

Seconds WorkerProcess::cpu_time() const {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(pid_, &clock) != 0 || clock_gettime(clock, &used) != 0) return Seconds(0);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

void WorkerProcess::drain_errors() {
  constexpr std::size_t kKept = 600;
  std::array<char, 65536> chunk;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const ssize_t count = read(errors_.get(), chunk.data(), chunk.size());
  if (count == 0) errors_ = Descriptor();
  if (count <= 0) return;
  last_words_.append(chunk.data(), static_cast<std::size_t>(count));
  last_words_.erase(0, last_words_.size() - std::min(last_words_.size(), kKept));
}

bool WorkerProcess::is_stopped() const {
  siginfo_t state{};
  return waitid(P_PID, static_cast<id_t>(pid_), &state, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
         state.si_pid == pid_;
}

void WorkerProcess::require_room(const std::string& failure) {
  std::string trouble;
  if (rlimit limit{};
      prlimit(pid_, RLIMIT_FSIZE, nullptr, &limit) == 0 && limit.rlim_cur < rlim_t{kBuildBytes})
    trouble = fmt::format("its file-size limit is {} bytes", limit.rlim_cur);
  for (const std::filesystem::path& folder : build_folders_) {
    if (trouble.empty() && !folder.empty()) trouble = lack_of_room(folder, kBuildBytes);
  }
  // The room may have come back since.
  for (const int error : {ENOSPC, EDQUOT, EFBIG}) {
    if (trouble.empty() && failure.find(strerrordesc_np(error)) != std::string::npos)
      trouble = strerrordesc_np(error);
  }
  if (trouble.empty()) return;
  kill();
  throw Accident("a worker cannot write what it builds: " + trouble);
}

void WorkerProcess::report_death() {
  const bool ended = !alive();
  kill();
  siginfo_t end{};
  waitid(P_PID, static_cast<id_t>(pid_), &end, WEXITED | WNOWAIT);
  drain_errors();
  const bool exited = end.si_code == CLD_EXITED;
  const char* signal = sigdescr_np(end.si_status);
  const std::string how = exited              ? fmt::format("exit status {}", end.si_status)
                          : signal != nullptr ? signal
                                              : "a signal";
  constexpr std::array kOwnFaults{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
  const std::string cause = fmt::format("the driver's process died ({}){}{}", how,
                                        last_words_.empty() ? "" : ": ", trim(last_words_));
  require_room(cause);
  if (ended && !exited && std::ranges::count(kOwnFaults, end.si_status) == 0)
    throw Accident(fmt::format("a worker was ended from outside ({})", how));
  throw WorkerLost(Outcome::crashed, cause);
}

Json WorkerProcess::call(const Json& request, Seconds limit, const std::stop_token& stop) {
  constexpr int kGlanceMs = 20;
  constexpr Seconds kLongestStop{5};
  auto deadline = Clock::now() + limit;
  Seconds stopped{0};
  bool gave_up = false;
  const auto await = [&](const Descriptor& end, short event) {
    return [&, event] {
      while (!stop.stop_requested() && Clock::now() < deadline && stopped < kLongestStop) {
        std::array<pollfd, 2> watched{{{end.get(), event, 0}, {errors_.get(), POLLIN, 0}}};
        const auto before = Clock::now();
        poll(watched.data(), watched.size(), kGlanceMs);
        if (watched[1].revents != 0) drain_errors();
        if (watched[0].revents != 0) return true;
        const bool held = is_stopped();
        if (held || paused_) deadline += Clock::now() - before;
        stopped = held && !paused_ ? stopped + Seconds(Clock::now() - before) : Seconds(0);
      }
      gave_up = true;
      return false;
    };
  };
  last_words_.clear();
  std::optional<Json> reply;
  if (send_message(requests_.get(), request, await(requests_, POLLOUT))) {
    reply = receive_message(replies_.get(), await(replies_, POLLIN));
  }
  if (reply && !reply->contains("error") && !reply->contains("accident")) return std::move(*reply);
  if (!reply && !gave_up && !stop.stop_requested()) report_death();
  kill();
  if (reply && reply->contains("accident"))
    throw Accident(reply->at("accident").get<std::string>());
  if (reply) {
    const std::string error = reply->at("error");
    require_room(error);
    throw std::runtime_error(error);
  }
  if (stop.stop_requested()) throw Stopped();
  if (stopped >= kLongestStop) throw Accident("a worker was stopped from outside");
  throw WorkerLost(Outcome::timeout,
                   fmt::format("it did not finish within {:.3g} s", limit.count()));
}

}  // namespace ndtune

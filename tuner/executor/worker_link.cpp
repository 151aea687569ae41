#include "tuner/executor/worker_link.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "tuner/base/channel.h"
#include "tuner/base/spawn.h"
#include "tuner/executor/host.h"

namespace ndtune {
namespace {

/// What compilers write for one program fits in this with room to spare.
constexpr off_t kBuildBytes = off_t{8} << 20;
/// How often a wait looks at its deadline and stop token, and so how late it can notice them.
constexpr int kPollMilliseconds = 20;
/// Enough of standard error for a driver's failed assertion, and short enough for a message.
constexpr std::size_t kKeptErrorBytes = 600;
/// The signals that a process brings on itself.
constexpr std::array kOwnFaults{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

std::vector<std::string> environment_for(const WorkerSetup& setup,
                                         const std::string& driver_library) {
  // These are defaults, which the user's variables override. A worker has one queue, and NVIDIA's
  // default of eight channels to the device makes a context three times as slow to open and close.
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

class SpawnedWorker final : public WorkerLink {
 public:
  SpawnedWorker(const WorkerSetup& setup, const std::string& driver_library)
      : build_folders_{setup.cache, "/tmp"},
        child_(spawn_child(setup.executable, {"ndtune", "worker"},
                           environment_for(setup, driver_library))) {
    for (const char* name : {"POCL_CACHE_DIR", "TMPDIR"}) {
      if (const char* folder = secure_getenv(name)) build_folders_.emplace_back(folder);
    }
  }

  ~SpawnedWorker() override {
    kill();
    while (waitpid(child_.pid, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  std::optional<Json> exchange(const Json& message,
                               const std::function<bool()>& keep_waiting) override {
    last_errors_.clear();
    const auto writable = [&] { return await(child_.requests, POLLOUT, keep_waiting); };
    const auto readable = [&] { return await(child_.replies, POLLIN, keep_waiting); };
    if (!send_message(child_.requests.get(), message, writable)) return std::nullopt;
    return receive_message(child_.replies.get(), readable);
  }

  void kill() override {
    if (!std::exchange(killed_, true)) ::kill(-child_.pid, SIGKILL);
  }

  WorkerExit await_exit() override {
    const bool ended_before = !alive();
    kill();
    siginfo_t end{};
    waitid(P_PID, static_cast<id_t>(child_.pid), &end, WEXITED | WNOWAIT);
    drain_errors();
    if (end.si_code == CLD_EXITED)
      return {fmt::format("exit status {}", end.si_status), false, last_errors_};
    const char* signal = sigdescr_np(end.si_status);
    return {signal != nullptr ? signal : "a signal",
            ended_before && std::ranges::count(kOwnFaults, end.si_status) == 0, last_errors_};
  }

  void set_paused(bool paused) override { ::kill(-child_.pid, paused ? SIGSTOP : SIGCONT); }

  [[nodiscard]] bool alive() const override {
    pollfd replies{child_.replies.get(), 0, 0};
    return !killed_ && poll(&replies, 1, 0) == 0;
  }

  [[nodiscard]] bool is_stopped() const override {
    siginfo_t state{};
    return waitid(P_PID, static_cast<id_t>(child_.pid), &state, WSTOPPED | WNOHANG | WNOWAIT) ==
               0 &&
           state.si_pid == child_.pid;
  }

  [[nodiscard]] Seconds cpu_time() const override {
    clockid_t clock{};
    timespec used{};
    if (clock_getcpuclockid(child_.pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
      return Seconds(0);
    return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
  }

  [[nodiscard]] std::string lack_of_build_room() const override {
    if (rlimit limit{}; prlimit(child_.pid, RLIMIT_FSIZE, nullptr, &limit) == 0 &&
                        limit.rlim_cur < rlim_t{kBuildBytes})
      return fmt::format("its file-size limit is {} bytes", limit.rlim_cur);
    for (const std::filesystem::path& folder : build_folders_) {
      if (folder.empty()) continue;
      if (std::string lack = lack_of_room(folder, kBuildBytes); !lack.empty()) return lack;
    }
    return "";
  }

 private:
  /// Reads standard error meanwhile, since a worker would block once that pipe is full.
  bool await(const Descriptor& pipe, short event, const std::function<bool()>& keep_waiting) {
    while (keep_waiting()) {
      std::array<pollfd, 2> watched{{{pipe.get(), event, 0}, {child_.errors.get(), POLLIN, 0}}};
      poll(watched.data(), watched.size(), kPollMilliseconds);
      if (watched[1].revents != 0) drain_errors();
      if (watched[0].revents != 0) return true;
    }
    return false;
  }

  void drain_errors() {
    std::array<char, 65536> chunk;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const ssize_t count = read(child_.errors.get(), chunk.data(), chunk.size());
    if (count == 0) child_.errors = Descriptor();
    if (count <= 0) return;
    last_errors_.append(chunk.data(), static_cast<std::size_t>(count));
    last_errors_.erase(0, last_errors_.size() - std::min(last_errors_.size(), kKeptErrorBytes));
  }

  std::vector<std::filesystem::path> build_folders_;
  Child child_;
  bool killed_ = false;
  std::string last_errors_;
};

}  // namespace

std::unique_ptr<WorkerLink> spawn_worker(const WorkerSetup& setup,
                                         const std::string& driver_library) {
  return std::make_unique<SpawnedWorker>(setup, driver_library);
}

}  // namespace ndtune

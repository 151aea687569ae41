#include "server/cli/app_process.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "client/recording/run_folder.h"
#include "server/cli/compiler_relay.h"
#include "server/cli/display.h"
#include "tuner/base/daemon_address.h"
#include "tuner/base/error.h"
#include "tuner/base/spawn.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

/// The signals whose action ndtune sets for itself, with the action that it was started with and
/// that the app would have had alone.
const auto kInheritedActions = [] {
  std::array<std::pair<int, struct sigaction>, 3> actions{
      {{SIGPIPE, {}}, {SIGXFSZ, {}}, {SIGCHLD, {}}}};
  for (auto& [signal, action] : actions) sigaction(signal, nullptr, &action);
  return actions;
}();

// NOLINTBEGIN(concurrency-mt-unsafe): the child has one thread
void prepend(const char* variable, const std::string& value) {
  const std::string rest = environment(variable);
  setenv(variable, (rest.empty() ? value : value + ":" + rest).c_str(), 1);
}

void interpose(const fs::path& interposer, const fs::path& run_folder) {
  setenv(kRunVariable, run_folder.c_str(), 1);
  // On some drivers PyOpenCL would load a binary that it has kept, which hides the source.
  setenv("PYOPENCL_NO_CACHE", "1", 0);
  // A preloaded hook goes straight to the driver, so it would bypass the user's own layers.
  if (environment("OPENCL_LAYERS").empty()) {
    // LD_PRELOAD is also split at spaces.
    const bool spaced = interposer.string().find(' ') != std::string::npos;
    if (spaced) prepend("LD_LIBRARY_PATH", interposer.parent_path());
    const std::string preloaded = environment("LD_PRELOAD");
    setenv("LD_PRELOAD", (spaced ? interposer.filename() : interposer).c_str(), 1);
    if (!preloaded.empty()) prepend("LD_PRELOAD", preloaded);
  }
  prepend("OPENCL_LAYERS", interposer);
}

[[noreturn]] void become(std::vector<std::string> command) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  execvp(words[0], words.data());
  const int error = errno;
  fmt::print(stderr, "ndtune: cannot run {}: {}\n", printable(command[0]),
             std::generic_category().message(error));
  _exit(error == ENOENT ? 127 : 126);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

int run_app(const std::vector<std::string>& command, const fs::path& run_folder) {
  const fs::path interposer = run_folder.empty() ? "" : private_file("libndtune_interposer.so");
  sigset_t watched;
  sigset_t before;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2})
    sigaddset(&watched, signal);
  pthread_sigmask(SIG_BLOCK, &watched, &before);

  std::optional<CompilerRelay> relay;
  if (!run_folder.empty()) relay.emplace(RunFolder{run_folder});
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start the app");
  if (child == 0) {
    for (const auto& [signal, action] : kInheritedActions) sigaction(signal, &action, nullptr);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (!run_folder.empty()) interpose(interposer, run_folder);
    become(command);
  }
  if (relay) relay->start();  // only now, since the child needs to have had one thread
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    // What a terminal sends has reached the app already.
    if (sigwaitinfo(&watched, &signal) > 0 && signal.si_signo != SIGCHLD &&
        signal.si_code != SI_KERNEL)
      kill(child, signal.si_signo);
  }
  for (const timespec none{}; sigtimedwait(&watched, nullptr, &none) > 0;) {
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return status;
}

void end_like(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    std::ignore = std::signal(WTERMSIG(wait_status), SIG_DFL);
    std::ignore = raise(WTERMSIG(wait_status));
  }
  _exit(WEXITSTATUS(wait_status));
}

}  // namespace ndtune

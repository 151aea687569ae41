#include "tuner/compiler/process.h"

#include <sys/wait.h>

#include <array>
#include <csignal>

#include "tuner/base/daemon_address.h"

namespace ndtune::compiler {

const std::filesystem::path& program_file() {
  static const std::filesystem::path file = private_file("ndtune-compiler");
  return file;
}

Process::Process()
    : child_(spawn_child(program_file(), {"ndtune-compiler"},
                         {"LD_LIBRARY_PATH=" + environment("LD_LIBRARY_PATH")})) {}

Process::~Process() {
  if (child_.pid != 0) obituary();
}

std::optional<Response> Process::ask(const Request& request, const FileReader& read) const {
  return send_request({child_.replies.get(), child_.requests.get()}, request, read);
}

Process::Obituary Process::obituary() {
  kill(child_.pid, SIGKILL);  // it changes nothing for one that is already dying
  int status = 0;
  waitpid(std::exchange(child_.pid, 0), &status, 0);
  std::array<char, 512> text{};
  const ssize_t length = read(child_.errors.get(), text.data(), text.size());
  return {WIFSIGNALED(status) ? WTERMSIG(status) : 0,
          std::string(trim({text.data(), length > 0 ? static_cast<std::size_t>(length) : 0}))};
}

}  // namespace ndtune::compiler

#include "tuner/base/spawn.h"

#include <fcntl.h>
#include <spawn.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "tuner/base/channel.h"

namespace ndtune {
namespace {

struct Pipe {
  Descriptor read, write;
};

/// Both ends lie above the numbers that the child's descriptors take, so that none is overwritten.
Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  const auto raised = [](Descriptor low) {
    return Descriptor(fcntl(low.get(), F_DUPFD_CLOEXEC, kReplyFd + 1));
  };
  return {raised(Descriptor(ends[0])), raised(Descriptor(ends[1]))};
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

}  // namespace

std::filesystem::path private_file(const std::string& name) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  // In a build folder, tests lie one level below the program.
  for (const char* place : {"private", NDTUNE_PRIVATE_FOLDER, "../private"}) {
    const fs::path file = (folder / place / name).lexically_normal();
    if (fs::exists(file)) return file;
  }
  throw std::runtime_error(name + " is missing; build or install ndtune again");
}

Child spawn_child(const std::filesystem::path& executable, std::vector<std::string> arguments,
                  std::vector<std::string> environment) {
  Pipe requests = make_pipe();
  Pipe replies = make_pipe();
  Pipe errors = make_pipe();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, errors.write.get(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, requests.read.get(), kRequestFd);
  posix_spawn_file_actions_adddup2(&actions, replies.write.get(), kReplyFd);
  posix_spawn_file_actions_addclosefrom_np(&actions, kReplyFd + 1);

  // Its own group keeps a terminal's Ctrl-C from it, and lets one signal end its children too.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  pid_t pid = 0;
  const int error = posix_spawn(&pid, executable.c_str(), &actions, &attributes,
                                pointers_to(arguments).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0)
    throw std::system_error(error, std::generic_category(), "cannot start " + executable.string());

  Child child{pid, std::move(requests.write), std::move(replies.read), std::move(errors.read)};
  for (const Descriptor* end : {&child.requests, &child.replies, &child.errors})
    fcntl(end->get(), F_SETFL, O_NONBLOCK);
  return child;
}

}  // namespace ndtune

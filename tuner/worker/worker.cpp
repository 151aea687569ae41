#include "tuner/worker/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tuner/base/channel.h"
#include "tuner/executor/protocol/wire.h"
#include "tuner/worker/request_handler.h"

namespace ndtune::worker {
namespace {

/// Ends this process, and any linker that its driver started, without running a driver's teardown.
[[noreturn]] void die() {
  if (getpgrp() == getpid()) kill(0, SIGKILL);
  _exit(0);
}

}  // namespace

void serve_supervisor() {
  if (fcntl(kRequestFd, F_SETFD, FD_CLOEXEC) != 0 || fcntl(kReplyFd, F_SETFD, FD_CLOEXEC) != 0)
    _exit(2);
  prctl(PR_SET_NAME, "ndtune-worker");
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);

  // The pipe closes when the supervisor dies, even in the middle of an endless kernel.
  // A paused worker must be continued to notice that. The signal cannot be SIGKILL, because it is
  // also sent when only the spawning thread ends.
  prctl(PR_SET_PDEATHSIG, SIGCONT);
  std::thread([] {
    pollfd request{kRequestFd, 0, 0};
    while (poll(&request, 1, -1) != 1) {
    }
    die();
  }).detach();

  const AwaitReady always = [] { return true; };
  protocol::RequestCodec codec;
  RequestHandler handler;
  const auto dispatch = [&](const protocol::Request& request) { return handler.dispatch(request); };
  while (const auto message = receive_message(kRequestFd, always)) {
    if (!send_message(kReplyFd, protocol::respond(codec, *message, dispatch), always)) break;
  }
  die();
}

}  // namespace ndtune::worker

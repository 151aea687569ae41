// The compiler process. It is the only program of ours that loads Clang, and it opens no file.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <cstdio>

#include "tuner/base/channel.h"
#include "tuner/base/visit.h"
#include "tuner/compiler/clang/front_end.h"
#include "tuner/compiler/protocol/conversation.h"

namespace ndtune::compiler {
namespace {

/// Ends the process with SIGPROF if the next request takes too long. Time on the processor is not
/// run down by a busy or suspended host.
void limit_cpu_time() {
  const itimerval timer{.it_value = {.tv_sec = kMostCompileSeconds}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

Response respond(const Request& any, const FileReader& read) {
  limit_cpu_time();
  return match(
      any, [&](const InlineRequest& request) { return Response(inline_files(request, read)); },
      [](const ScanRequest& request) { return Response(scan_text(request)); },
      [](const AnalysisRequest& request) { return Response(analyse_source(request)); });
}

}  // namespace
}  // namespace ndtune::compiler

int main() try {
  using namespace ndtune;
  const rlimit memory{compiler::kMostCompileBytes, compiler::kMostCompileBytes};
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_DATA, &memory);
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  while (compiler::answer_request({kRequestFd, kReplyFd}, compiler::respond)) {
  }
  std::_Exit(0);  // LLVM's destructors would only take time
} catch (const std::exception& error) {
  std::ignore = std::fputs(error.what(), stderr);
  return 1;
}

#include "server/cli/compiler_relay.h"

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include "client/recording/compiler_socket.h"
#include "tuner/compiler/compiler.h"

namespace ndtune {
namespace {

/// A process that stops in the middle of a request holds up the others for this long.
constexpr Seconds kRequestPatience{5};

}  // namespace

CompilerRelay::CompilerRelay(const RunFolder& folder) : listener_(listen_for_interposers(folder)) {}

CompilerRelay::~CompilerRelay() {
  shutdown(listener_.get(), SHUT_RDWR);  // it ends the wait for a connection
  thread_ = {};
  compiler::retire(Seconds(0));
}

void CompilerRelay::start() {
  thread_ = std::jthread([this] {
    while (true) {
      const Descriptor app(
          accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (app.get() < 0 && errno != EINTR && errno != ECONNABORTED) return;
      try {
        if (is_same_user(app))
          compiler::answer_request({app.get(), app.get(), kRequestPatience}, compiler::respond);
      } catch (const std::exception& error) {
        spdlog::warn("a kernel could not be analysed: {}", error.what());
      }
    }
  });
}

}  // namespace ndtune

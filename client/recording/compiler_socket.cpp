#include "client/recording/compiler_socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "tuner/base/bytes.h"

namespace ndtune {
namespace {

/// `attach` is `bind` or `connect`.
template <typename Attach>
Descriptor attached_socket(const RunFolder& folder, Attach attach) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("ndtune-" + sha256(folder.path.string()))
      .copy(&address.sun_path[1], sizeof address.sun_path - 1);
  Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (attach(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return Descriptor();
  return made;
}

}  // namespace

Descriptor listen_for_interposers(const RunFolder& folder) {
  Descriptor listener = attached_socket(folder, bind);
  listen(listener.get(), SOMAXCONN);
  return listener;
}

Descriptor connect_to_run(const RunFolder& folder) {
  Descriptor connection = attached_socket(folder, connect);
  return is_same_user(connection) ? std::move(connection) : Descriptor();
}

bool is_same_user(const Descriptor& connection) {
  ucred peer{};
  socklen_t length = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
         peer.uid == geteuid();
}

}  // namespace ndtune

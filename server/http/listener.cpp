#include "server/http/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <thread>

#include "client/remote/daemon_address.h"
#include "tuner/spec/error.h"

namespace ndtune {
namespace {

void enable(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

std::string local_url(int socket) {
  sockaddr_storage bound{};
  socklen_t length = sizeof bound;
  auto* address = reinterpret_cast<sockaddr*>(&bound);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getsockname(socket, address, &length);
  getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  const std::string name = host.data();
  if (bound.ss_family == AF_INET6)
    return fmt::format("http://[{}]:{}", name == "::" ? "::1" : name, port.data());
  return fmt::format("http://{}:{}", name == "0.0.0.0" ? "127.0.0.1" : name, port.data());
}

}  // namespace

Listener::Listener(const std::string& address) {
  const auto endpoint = parse_endpoint(address);
  if (!endpoint) fail("--listen: {} is not HOST:PORT, such as {}", quote(address), kDefaultListen);
  const auto& [host, port] = *endpoint;

  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
      error != 0) {
    fail("--listen: cannot resolve {}: {}", quote(host), gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owned(found, freeaddrinfo);
  // A name with both kinds of address gets the one that every client tries.
  for (addrinfo* other = found; other != nullptr && found->ai_family != AF_INET;
       other = other->ai_next) {
    if (other->ai_family == AF_INET) found = other;
  }
  socket_ = Descriptor(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  enable(socket_.get(), SOL_SOCKET, SO_REUSEADDR);
  if (bind(socket_.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(socket_.get(), SOMAXCONN) != 0) {
    fail(Fault::conflict,
         "cannot listen on {}: {}; stop what uses that port, or choose another with --listen",
         address, std::generic_category().message(errno));
  }
  url_ = local_url(socket_.get());
}

void Listener::start(std::function<void(int)> serve) {
  serve_ = std::move(serve);
  const std::scoped_lock lock(mutex_);
  while (waiting_ < kSpareThreads && add_thread()) {
  }
}

bool Listener::add_thread() {
  if (stopping_ || threads_ == kMostConnections) return false;
  try {
    std::thread(&Listener::work, this).detach();
  } catch (const std::system_error& error) {
    spdlog::warn("cannot start a thread for new connections: {}", error.what());
    return false;
  }
  ++threads_;
  ++waiting_;
  return true;
}

/// The thread that accepts a connection serves it, which spares the first request a hand-over.
void Listener::work() {
  std::unique_lock lock(mutex_);
  while (!stopping_ && waiting_ <= 2 * kSpareThreads) {
    lock.unlock();
    const Descriptor connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    // Out of descriptors, most likely. Others will close.
    if (connection.get() < 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    lock.lock();
    if (connection.get() < 0 || stopping_) continue;
    connections_.insert(connection.get());
    if (--waiting_ == 0) add_thread();
    lock.unlock();
    enable(connection.get(), IPPROTO_TCP, TCP_NODELAY);
    serve_(connection.get());
    lock.lock();
    connections_.erase(connection.get());
    ++waiting_;
  }
  --waiting_;
  --threads_;
  ended_.notify_all();
}

void Listener::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  shutdown(socket_.get(), SHUT_RDWR);
  for (const int connection : connections_) shutdown(connection, SHUT_RDWR);
  ended_.wait(lock, [this] { return threads_ == 0; });
}

}  // namespace ndtune

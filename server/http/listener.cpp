#include "server/http/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <thread>

#include "tuner/base/daemon_address.h"
#include "tuner/base/error.h"
#include "tuner/base/text.h"

namespace ndtune {
namespace {

void enable(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

bool has_whole_head(int socket) {
  std::array<char, 2048> start{};
  const ssize_t count = recv(socket, start.data(), start.size(), MSG_PEEK | MSG_DONTWAIT);
  return count > 0 &&
         std::string_view(start.data(), static_cast<std::size_t>(count)).find("\r\n\r\n") !=
             std::string_view::npos;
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
  // A connection is then accepted only once it has sent something, or after a second.
  enable(socket_.get(), IPPROTO_TCP, TCP_DEFER_ACCEPT);
  url_ = local_url(socket_.get());
}

void Listener::start(std::function<void(int)> serve) {
  serve_ = std::move(serve);
  const std::scoped_lock lock(mutex_);
  while (waiting_ < kSpareThreads && add_thread(&Listener::work)) ++waiting_;
}

bool Listener::add_thread(void (Listener::*job)()) {
  if (stopping_ || threads_ == kMostConnections) return false;
  try {
    std::thread(job, this).detach();
  } catch (const std::system_error& error) {
    spdlog::warn("cannot start a thread for new connections: {}", error.what());
    return false;
  }
  ++threads_;
  return true;
}

void Listener::serve(const Descriptor& connection, std::unique_lock<std::mutex>& lock) {
  connections_.insert(connection.get());
  lock.unlock();
  enable(connection.get(), IPPROTO_TCP, TCP_NODELAY);
  serve_(connection.get());
  lock.lock();
  connections_.erase(connection.get());
}

/// Serves the oldest slow connection, once it has started a thread for the next.
void Listener::take_up_slow() {
  std::unique_lock lock(mutex_);
  const Descriptor connection = std::move(slow_.front());
  slow_.pop_front();
  if (!slow_.empty() && !add_thread(&Listener::take_up_slow)) slow_.clear();
  if (!stopping_) serve(connection, lock);
  --threads_;
  ended_.notify_all();
}

/// The thread that accepts a request serves it, which spares it a hand-over. Connections that have
/// none yet are set aside, so that a flood of them holds no request up in the backlog.
void Listener::work() {
  std::unique_lock lock(mutex_);
  while (!stopping_ && waiting_ <= 2 * kSpareThreads) {
    lock.unlock();
    Descriptor connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    // Out of descriptors, most likely. Others will close.
    if (connection.get() < 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    const bool ready = has_whole_head(connection.get());
    lock.lock();
    if (connection.get() < 0 || stopping_) continue;
    if (!ready && threads_ + slow_.size() + kSpareThreads < kMostConnections &&
        (!slow_.empty() || add_thread(&Listener::take_up_slow))) {
      slow_.push_back(std::move(connection));
      continue;
    }
    if (--waiting_ == 0 && add_thread(&Listener::work)) ++waiting_;
    serve(connection, lock);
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

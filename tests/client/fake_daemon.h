#pragma once

#include <sys/socket.h>

#include <functional>
#include <mutex>
#include <string>

#include "server/http/listener.h"

namespace ndtune::testing {

/// Answers each request on loopback with whatever bytes a test wants, HTTP or not.
class FakeDaemon {
 public:
  using Behaviour = std::function<void(int socket)>;

  FakeDaemon() {
    listener_.start([this](int socket) {
      std::array<char, 65536> request{};
      recv(socket, request.data(), request.size() - 1, 0);
      std::unique_lock lock(mutex_);
      log_ += request.data();
      const Behaviour behave = behaviour_;
      lock.unlock();
      behave(socket);
    });
  }

  static bool say(int socket, const std::string& bytes) {
    return send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
  }
  static Behaviour saying(const std::string& bytes) {
    return [=](int socket) { say(socket, bytes); };
  }
  static Behaviour replying(const std::string& body, int status = 200) {
    return saying("HTTP/1.1 " + std::to_string(status) +
                  " X\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body);
  }

  void behave(Behaviour behaviour) {
    const std::scoped_lock lock(mutex_);
    behaviour_ = std::move(behaviour);
  }
  void go_down() { listener_.stop(); }
  [[nodiscard]] std::string log() const {
    const std::scoped_lock lock(mutex_);
    return log_;
  }
  [[nodiscard]] const std::string& url() const { return listener_.url(); }

 private:
  mutable std::mutex mutex_;
  Behaviour behaviour_ = replying("{}", 404);
  std::string log_;
  Listener listener_{"127.0.0.1:0"};
};

}  // namespace ndtune::testing

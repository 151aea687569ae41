#pragma once

#include <memory>
#include <stdexcept>

#include "client/remote/exchange.h"
#include "tuner/base/daemon_address.h"
#include "tuner/base/text.h"

namespace ndtune {

/// No complete HTTP reply came.
class Unreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// HTTP or HTTPS to a daemon.
class Connection {
 public:
  /// A reply's head, and then its body, may each take `patience`. Throws Unreachable for a bad URL.
  Connection(DaemonAddress address, Seconds patience, std::size_t largest_reply);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Throws Unreachable.
  Response send(const Request& request);
  /// Makes a `send` in another thread fail.
  void interrupt();

 private:
  class Client;

  DaemonAddress address_;
  std::size_t largest_reply_;
  std::unique_ptr<Client> client_;
};

/// What an error reply says, for people.
std::string problem_detail(const Response& response);

}  // namespace ndtune

#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

namespace ndtune {

/// The client's side of one TLS connection. It only turns bytes into other bytes, so that its owner
/// keeps the socket, the deadlines and the limits. The server's certificate must lead to one of
/// OpenSSL's trusted authorities, and be for `host`.
class Tls {
 public:
  /// Throws std::runtime_error.
  explicit Tls(const std::string& host);

  /// Takes what came from the peer, which at first is nothing, and appends what it says to `plain`.
  /// False once the connection has failed or ended.
  bool decrypt(std::string_view wire, std::string& plain);
  /// Only once it is `established`.
  bool encrypt(std::string_view plain);
  /// What is now to be sent to the peer.
  std::string take_output();

  [[nodiscard]] bool established() const;
  /// Empty unless TLS itself has failed.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  std::string problem_;
};

}  // namespace ndtune

#pragma once

#include <httplib.h>

#include <chrono>
#include <cstdint>
#include <string>

#include "client/remote/tls.h"

namespace ndtune {

/// A connection as cpp-httplib sees it, with limits on bytes and time that the library lacks.
/// Writes are held back so that a message leaves in one packet, and never raise SIGPIPE.
class BoundedStream final : public httplib::Stream {
 public:
  static constexpr std::size_t kLongestTarget = 2048;
  static constexpr std::size_t kLargestHead = 8192;

  enum class Head : std::uint8_t { ready, closed, target_too_long, too_large };

  /// Each head, body and write gets `patience` in all, however it trickles. A client may
  /// give `tls`, which must outlive the stream; its handshake is part of the first write.
  BoundedStream(int socket, std::chrono::milliseconds patience, Tls* tls = nullptr)
      : socket_(socket), patience_(patience), tls_(tls) {}

  /// Waits for a whole head, which is then all that can be read.
  Head next_head();
  /// For a client: the first read waits for a head, and then allows `bytes` of body.
  void expect_reply(std::size_t bytes) { reply_allowance_ = bytes; }
  /// Lets `bytes` more be read.
  void allow_body(std::size_t bytes);
  bool flush();
  /// Closing with unread input would make the peer's system discard the reply.
  void linger();

  ssize_t read(char* data, std::size_t size) override;
  ssize_t write(const char* data, std::size_t size) override;
  [[nodiscard]] socket_t socket() const override { return socket_; }
  [[nodiscard]] bool is_readable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  // Which of these the base class has depends on the library's version.
  // NOLINTBEGIN(modernize-use-override,readability-convert-member-functions-to-static)
  [[nodiscard]] bool is_writable() const { return true; }
  [[nodiscard]] bool wait_readable() const { return true; }
  [[nodiscard]] bool wait_writable() const { return true; }
  [[nodiscard]] time_t duration() const { return 0; }
  // NOLINTEND(modernize-use-override,readability-convert-member-functions-to-static)

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool await(short event) const;
  bool receive();
  bool take_input();
  [[nodiscard]] bool transmit(std::string_view bytes) const;
  bool transmit_encrypted(std::string_view bytes);
  void drop_header(std::string_view name);

  int socket_;
  std::chrono::milliseconds patience_;
  Tls* tls_;
  std::string input_;
  std::size_t position_ = 0;
  std::size_t allowance_ = 0;
  std::size_t reply_allowance_ = 0;
  std::string output_;
  Clock::time_point deadline_;
};

}  // namespace ndtune

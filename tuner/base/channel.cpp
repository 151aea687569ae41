#include "tuner/base/channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace ndtune {
namespace {

constexpr std::uint32_t kLargestMessage = 1U << 30;

template <typename Byte, typename Transfer>
bool transfer_all(int fd, Byte* data, std::size_t size, const AwaitReady& ready,
                  Transfer transfer) {
  while (size > 0) {
    if (!ready()) return false;
    const ssize_t moved = transfer(fd, data, size);
    if (moved < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (moved <= 0) return false;
    data += moved;
    size -= static_cast<std::size_t>(moved);
  }
  return true;
}

}  // namespace

bool send_message(int fd, const Json& message, const AwaitReady& ready, Medium medium) {
  std::vector<std::uint8_t> frame(sizeof(std::uint32_t));
  Json::to_cbor(message, frame);
  const auto length = static_cast<std::uint32_t>(frame.size() - sizeof(std::uint32_t));
  std::memcpy(frame.data(), &length, sizeof length);
  return transfer_all(fd, frame.data(), frame.size(), ready,
                      [&](int to, const void* data, std::size_t size) {
                        return medium == Medium::socket ? send(to, data, size, MSG_NOSIGNAL)
                                                        : write(to, data, size);
                      });
}

std::optional<Json> receive_message(int fd, const AwaitReady& ready) {
  std::uint32_t length = 0;
  if (!transfer_all(fd, reinterpret_cast<char*>(&length), sizeof length, ready, read) ||
      length > kLargestMessage) {
    return std::nullopt;
  }
  std::vector<std::uint8_t> body(length);
  if (!transfer_all(fd, body.data(), body.size(), ready, read)) return std::nullopt;
  Json message = Json::from_cbor(body, true, /*allow_exceptions=*/false);
  if (!message.is_object()) return std::nullopt;
  return std::optional<Json>(std::in_place, std::move(message));
}

}  // namespace ndtune

#include "client/remote/bounded_stream.h"

#include <poll.h>
#include <strings.h>
#include <sys/socket.h>

#include <utility>

namespace ndtune {

bool BoundedStream::await(short event) const {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
  pollfd watched{socket_, event, 0};
  return left.count() > 0 && poll(&watched, 1, static_cast<int>(left.count())) != 0;
}

bool BoundedStream::receive() {
  return flush() && take_input();  // the peer may be waiting for "100 Continue"
}

bool BoundedStream::take_input() {
  input_.erase(0, std::exchange(position_, 0));
  std::array<char, 16384> chunk;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const ssize_t count = await(POLLIN) ? recv(socket_, chunk.data(), chunk.size(), MSG_DONTWAIT) : 0;
  if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
  const std::string_view bytes(chunk.data(), static_cast<std::size_t>(count));
  if (tls_ != nullptr) return tls_->decrypt(bytes, input_) && transmit(tls_->take_output());
  input_ += bytes;
  return true;
}

bool BoundedStream::transmit(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && (errno != EAGAIN || !await(POLLOUT))) return false;
    if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

bool BoundedStream::transmit_encrypted(std::string_view bytes) {
  constexpr std::size_t kPiece = 65536;
  if (!tls_->decrypt({}, input_) || !transmit(tls_->take_output())) return false;
  while (!tls_->established()) {
    if (!take_input()) return false;
  }
  for (std::size_t done = 0; done < bytes.size(); done += kPiece) {
    if (!tls_->encrypt(bytes.substr(done, kPiece)) || !transmit(tls_->take_output())) return false;
  }
  return true;
}

void BoundedStream::drop_header(std::string_view name) {
  for (std::size_t line = input_.find('\n') + 1; line < allowance_;) {
    const std::size_t length = input_.find('\n', line) + 1 - line;
    if (strncasecmp(&input_[line], name.data(), name.size()) == 0) {
      input_.erase(line, length);
      allowance_ -= length;
    } else {
      line += length;
    }
  }
}

BoundedStream::Head BoundedStream::next_head() {
  input_.erase(0, std::exchange(position_, 0));
  deadline_ = Clock::now() + patience_;
  while (true) {
    const std::size_t end = input_.find("\r\n\r\n");
    if (std::min(input_.find('\n'), input_.size()) > kLongestTarget) return Head::target_too_long;
    if (std::min(end, input_.size()) > kLargestHead) return Head::too_large;
    if (end != std::string::npos) {
      allowance_ = end + 4;
      break;
    }
    if (!receive()) return Head::closed;
  }
  // The library parses the one with a recursive regex, and answers the other with Brotli at its
  // slowest.
  drop_header("Range:");
  drop_header("Accept-Encoding:");
  return Head::ready;
}

void BoundedStream::allow_body(std::size_t bytes) {
  allowance_ = bytes;
  deadline_ = Clock::now() + patience_;
}

ssize_t BoundedStream::read(char* data, std::size_t size) {
  if (const std::size_t bytes = std::exchange(reply_allowance_, 0); bytes > 0) {
    if (next_head() != Head::ready) return -1;
    allow_body(allowance_ + bytes);
  }
  while (allowance_ > 0 && position_ == input_.size()) {
    if (!receive()) return -1;
  }
  if (allowance_ == 0) return -1;
  const std::size_t count = input_.copy(data, std::min(size, allowance_), position_);
  position_ += count;
  allowance_ -= count;
  return static_cast<ssize_t>(count);
}

ssize_t BoundedStream::write(const char* data, std::size_t size) {
  output_.append(data, size);
  return static_cast<ssize_t>(size);
}

bool BoundedStream::flush() {
  if (output_.empty()) return true;
  deadline_ = Clock::now() + patience_;
  if (!(tls_ != nullptr ? transmit_encrypted(output_) : transmit(output_))) return false;
  output_.clear();
  if (output_.capacity() > kLargestHead) output_.shrink_to_fit();
  return true;
}

void BoundedStream::linger() {
  flush();
  output_.clear();
  shutdown(socket_, SHUT_WR);
  deadline_ = Clock::now() + std::chrono::seconds(2);
  while (receive()) input_.clear();
}

}  // namespace ndtune

#pragma once

// Messages between a supervisor and its workers: JSON values as length-prefixed CBOR over pipes.
// docs/architecture.md lists the requests.

#include <functional>
#include <optional>
#include <utility>

#include "tuner/spec/json.h"
#include "tuner/spec/trial.h"

namespace ndtune {

/// The descriptors on which a worker finds its pipes.
inline constexpr int kRequestFd = 3;
inline constexpr int kReplyFd = 4;

/// How long a build may take, unless the limit on a launch is longer.
inline constexpr Seconds kLeastBuildLimit{30};

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

/// Called before each read or write. Returning false gives up.
using AwaitReady = std::function<bool()>;

/// False if the peer is gone or `ready` gave up.
bool send_message(int fd, const Json& message, const AwaitReady& ready);
/// Nothing if the peer is gone, sent nonsense, or `ready` gave up.
std::optional<Json> receive_message(int fd, const AwaitReady& ready);

/// A worker's verdict on a launch.
struct Verdict {
  Outcome outcome = Outcome::ok;
  std::string detail = {};
  bool tainted = false;  ///< the worker's memory or context can no longer be trusted
  double time_us = 0;
  std::int64_t own_local_bytes = 0;
  Cause cause = Cause::unknown;
};

Json write_verdict(const Verdict& verdict);
Verdict read_verdict(const Json& json);

}  // namespace ndtune

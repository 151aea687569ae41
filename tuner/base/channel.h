#pragma once

// Messages between a process and its children: JSON values as length-prefixed CBOR over pipes.

#include <functional>
#include <optional>

#include "tuner/base/json.h"

namespace ndtune {

/// The descriptors on which a child finds its pipes.
inline constexpr int kRequestFd = 3;
inline constexpr int kReplyFd = 4;

/// Called before each read or write. Returning false gives up.
using AwaitReady = std::function<bool()>;

enum class Medium : std::uint8_t { pipe, socket };

/// False if the peer is gone or `ready` gave up. Only on a socket does it never raise SIGPIPE.
bool send_message(int fd, const Json& message, const AwaitReady& ready,
                  Medium medium = Medium::pipe);
/// Nothing if the peer is gone, sent nonsense, or `ready` gave up.
std::optional<Json> receive_message(int fd, const AwaitReady& ready);

}  // namespace ndtune

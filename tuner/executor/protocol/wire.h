#pragma once

// The only place where workers' messages become JSON, and come back from it.

#include <functional>
#include <optional>

#include "tuner/base/json.h"
#include "tuner/executor/protocol/messages.h"

namespace ndtune::protocol {

/// Writes or reads the requests to one worker, in their order. It remembers which kernel is loaded,
/// since sizes and configurations travel under the names in its manifest.
class RequestCodec {
 public:
  Json write(Request request);
  /// Throws for an unknown operation, a missing member, or a configuration with no kernel loaded.
  Request read(const Json& message);

 private:
  void note_kernel(const Request& request);

  Package loaded_;
};

/// A worker's side of one exchange. A message that cannot be read, and any exception from `handle`,
/// is answered with a Fault.
Json respond(RequestCodec& codec, const Json& message,
             const std::function<Reply(const Request&)>& handle);

/// The fault that a worker's message reports, if it does.
std::optional<Fault> read_fault(const Json& message);
/// Reads a message that is no fault as the type of reply that `request` names.
Reply read_reply(const Json& message, const Request& request);

}  // namespace ndtune::protocol

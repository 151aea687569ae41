#pragma once

#include <memory>
#include <optional>

#include "client/remote/connection.h"
#include "server/cli/commands.h"
#include "server/jobs/service.h"
#include "server/store/state_folder.h"

namespace ndtune {

/// A command's way to the REST interface: through the daemon that `--url` names, else through the
/// one that owns the state if there is one, and otherwise inside this process.
class Session {
 public:
  /// A session that is to run jobs itself waits for any other that does.
  Session(const Arguments& arguments, bool runs_jobs);

  /// The reply's body. Throws std::runtime_error with the problem's detail.
  std::string send(const Request& request);
  Json call(const Request& request) { return Json::parse(send(request)); }

 private:
  std::optional<Connection> daemon_;
  std::optional<StateLock> lock_;
  std::optional<Service> service_;
};

}  // namespace ndtune

#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "client/remote/connection.h"
#include "server/cli/arguments.h"
#include "server/jobs/service.h"
#include "server/store/state_folder.h"

namespace ndtune {

/// A view of a daemon's reply, for the readers of documents.
inline Field reply_field(const Json& reply) { return {reply, "the reply"}; }

/// A command's way to the REST interface: through the daemon that `--url` names, else through the
/// one that owns the state if there is one, and otherwise inside this process.
class Session {
 public:
  /// A session that is to run jobs itself waits for any other that does.
  Session(const StateOrDaemon& where, bool runs_jobs);

  /// The reply's body. Throws std::runtime_error with the problem's detail.
  std::string send(const Request& request);
  Json call(const Request& request) { return Json::parse(send(request)); }

  /// The reply as the document that `reader` makes of it.
  template <typename Document>
  Document fetch(const Request& request, Document (*reader)(const Field&)) {
    return reader(reply_field(call(request)));
  }
  /// The same for each element of a reply that is a list.
  template <typename Document>
  std::vector<Document> fetch_list(const Request& request, Document (*reader)(const Field&)) {
    const Json list = call(request);
    std::vector<Document> documents;
    std::ranges::transform(reply_field(list).items(), std::back_inserter(documents), reader);
    return documents;
  }

 private:
  std::optional<Connection> daemon_;
  std::optional<StateLock> lock_;
  std::optional<Service> service_;
};

}  // namespace ndtune

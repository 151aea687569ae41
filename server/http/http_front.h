#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "client/remote/exchange.h"

namespace ndtune {

/// Speaks HTTP/1.1 on accepted sockets: checks who is calling, reads bodies within limits, and
/// passes requests to `Handler`. Thread-safe.
class HttpFront {
 public:
  using Handler = std::function<Response(const Request&, bool has_token)>;

  /// A request's Host must be an IP address, localhost or one of `host_names`. Otherwise a web page
  /// could reach the daemon through a name of its own that resolves to this host.
  HttpFront(Handler handler, std::string token, std::vector<std::string> host_names);
  HttpFront(const HttpFront&) = delete;
  HttpFront& operator=(const HttpFront&) = delete;
  ~HttpFront();

  /// Returns when the connection is over. Never throws.
  void serve(int socket);

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace ndtune

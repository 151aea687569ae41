#include "client/remote/connection.h"

#include <fcntl.h>

#include "client/remote/bounded_stream.h"
#include "tuner/base/error.h"
#include "tuner/base/json.h"

namespace ndtune {
namespace {

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = byte < 0x80 && (std::isalnum(byte) != 0 ||
                                       std::string_view("/-_.").find(c) != std::string_view::npos);
    result += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return result;
}

}  // namespace

class Connection::Client : public httplib::ClientImpl {
 public:
  Client(const Location& location, Seconds patience, std::size_t largest_reply)
      : ClientImpl(location.endpoint.host, location.endpoint.port),
        secure_(location.secure),
        patience_(std::chrono::ceil<std::chrono::milliseconds>(patience)),
        largest_reply_(largest_reply) {
    set_connection_timeout(patience_ / 8);  // connecting cannot be interrupted
    set_tcp_nodelay(true);
    set_socket_options([](socket_t socket) { fcntl(socket, F_SETFD, FD_CLOEXEC); });
    leave_paths_and_limits_to_us(*this);
  }

  /// Why TLS failed in the last exchange, if it did.
  std::string take_tls_problem() { return std::exchange(tls_problem_, {}); }

 private:
  using Exchange = std::function<bool(httplib::Stream&)>;

  template <typename Self>
  static void leave_paths_and_limits_to_us(Self& self) {
    if constexpr (requires { self.set_path_encode(false); }) {
      self.set_path_encode(false);
    } else {
      self.set_url_encode(false);
    }
    if constexpr (requires { self.set_payload_max_length(SIZE_MAX); })
      self.set_payload_max_length(SIZE_MAX);
  }

  /// The library's own TLS can raise SIGPIPE, and gives each read its own time limit.
  bool run(const Socket& socket, const Exchange& exchange) {
    const auto tls = secure_ ? std::make_unique<Tls>(host_) : nullptr;
    BoundedStream stream(socket.sock, patience_, tls.get());
    stream.expect_reply(largest_reply_);
    const bool answered = exchange(stream);
    if (tls) tls_problem_ = tls->problem();
    return answered;
  }

  // Which of these the base class has depends on the library's version.
  // NOLINTBEGIN(modernize-use-override,performance-unnecessary-value-param)
  bool process_socket(const Socket& socket, Exchange exchange) { return run(socket, exchange); }
  bool process_socket(const Socket& socket, std::chrono::steady_clock::time_point /*start*/,
                      Exchange exchange) {
    return run(socket, exchange);
  }
  // NOLINTEND(modernize-use-override,performance-unnecessary-value-param)

  bool secure_;
  std::chrono::milliseconds patience_;
  std::size_t largest_reply_;
  std::string tls_problem_;
};

Connection::Connection(DaemonAddress address, Seconds patience, std::size_t largest_reply)
    : address_(std::move(address)), largest_reply_(largest_reply) {
  const auto location = parse_url(address_.url);
  if (!location) {
    throw Unreachable(fmt::format("{} is not a URL like http://{} or https://HOST",
                                  quote(address_.url), kDefaultListen));
  }
  client_ = std::make_unique<Client>(*location, patience, largest_reply);
}

Connection::~Connection() = default;

void Connection::interrupt() { client_->stop(); }

Response Connection::send(const Request& request) {
  httplib::Request wire;
  wire.method = request.method;
  wire.path = escaped(request.path);
  for (char separator = '?'; const auto& [key, value] : request.query) {
    wire.path += fmt::format("{}{}={}", std::exchange(separator, '&'), key, escaped(value));
  }
  wire.body = request.body;
  if (!request.body.empty()) {
    wire.set_header("Content-Type", "application/json");
    // Otherwise newer versions of the library wait for a reply to a head that has not left yet.
    wire.headers.emplace("Expect", "");
  }
  if (!address_.token.empty()) wire.set_header("Authorization", "Bearer " + address_.token);
  if (!request.if_none_match.empty()) wire.set_header("If-None-Match", request.if_none_match);

  Response response;
  wire.content_receiver = [&](const char* data, std::size_t size, std::uint64_t, std::uint64_t) {
    response.body.append(data, size);
    return response.body.size() <= largest_reply_;  // it may have come compressed
  };
  const httplib::Result result = client_->send(wire);
  if (!result) {
    const std::string problem = client_->take_tls_problem();
    throw Unreachable(fmt::format("no answer from the daemon at {} ({})", address_.url,
                                  problem.empty() ? httplib::to_string(result.error()) : problem));
  }
  response.status = result->status;
  response.content_type = result->get_header_value("Content-Type");
  response.etag = result->get_header_value("ETag");
  return response;
}

std::string problem_detail(const Response& response) {
  try {
    const Json problem = parse_json(response.body, "the reply");
    return Field(problem, "the reply")["detail"].text();
  } catch (const InputError&) {
    return fmt::format("the server answered with status {}", response.status);
  }
}

}  // namespace ndtune

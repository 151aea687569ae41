#include "client/remote/connection.h"

#include <fcntl.h>

#include "client/remote/bounded_stream.h"
#include "tuner/spec/error.h"
#include "tuner/spec/json.h"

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
  Client(const std::string& name, int port, Seconds patience, std::size_t largest_reply)
      : ClientImpl(name, port),
        patience_(std::chrono::ceil<std::chrono::milliseconds>(patience)),
        largest_reply_(largest_reply) {
    set_connection_timeout(patience_ / 8);  // connecting cannot be interrupted
    set_tcp_nodelay(true);
    set_url_encode(false);
    set_socket_options([](socket_t socket) { fcntl(socket, F_SETFD, FD_CLOEXEC); });
  }

 private:
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the base class decides
  bool process_socket(const Socket& socket,
                      std::function<bool(httplib::Stream&)> exchange) override {
    BoundedStream stream(socket.sock, patience_);
    stream.expect_reply(largest_reply_);
    return exchange(stream);
  }

  std::chrono::milliseconds patience_;
  std::size_t largest_reply_;
};

Connection::Connection(DaemonAddress address, Seconds patience, std::size_t largest_reply)
    : address_(std::move(address)), largest_reply_(largest_reply) {
  constexpr std::string_view kScheme = "http://";
  std::string authority =
      address_.url.substr(address_.url.starts_with(kScheme) ? kScheme.size() : 0);
  authority.erase(authority.find_last_not_of('/') + 1);
  const auto endpoint = parse_endpoint(authority);
  if (!endpoint)
    throw Unreachable(
        fmt::format("{} is not a URL like http://{}", quote(address_.url), kDefaultListen));
  client_ = std::make_unique<Client>(endpoint->host, endpoint->port, patience, largest_reply);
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
  if (!request.body.empty()) wire.set_header("Content-Type", "application/json");
  if (!address_.token.empty()) wire.set_header("Authorization", "Bearer " + address_.token);
  if (!request.if_none_match.empty()) wire.set_header("If-None-Match", request.if_none_match);

  Response response;
  wire.content_receiver = [&](const char* data, std::size_t size, std::uint64_t, std::uint64_t) {
    response.body.append(data, size);
    return response.body.size() <= largest_reply_;  // it may have come compressed
  };
  const httplib::Result result = client_->send(wire);
  if (!result) {
    throw Unreachable(fmt::format("no answer from the daemon at {} ({})", address_.url,
                                  httplib::to_string(result.error())));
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

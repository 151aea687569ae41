#include "server/http/http_front.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "client/remote/bounded_stream.h"
#include "server/http/api.h"
#include "server/http/web_page.h"

namespace ndtune {
namespace {

/// The time allowed for a head, for a body, and for an idle connection.
constexpr std::chrono::seconds kPatience{60};
constexpr std::size_t kLargestBody = std::size_t{1} << 20;
/// Room for the most data that a manifest may bring, as base64.
constexpr std::size_t kLargestManifest = kLargestData / 2 * 3;

/// The request that this thread is serving. The library's handlers have no other way to reach it.
struct Exchange {
  BoundedStream& stream;
  bool reusable = false;  ///< the request has been read to its end
};
thread_local Exchange* current = nullptr;

bool is_address(std::string host) {
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

std::size_t body_limit(const httplib::Request& wire) {
  return wire.path.starts_with("/kernels/") || wire.path == "/results" ? kLargestManifest
                                                                       : kLargestBody;
}

Response too_large(const httplib::Request& wire) {
  return problem(413, fmt::format("the body is over the limit of {} MiB", body_limit(wire) >> 20));
}

Request request_of(const httplib::Request& wire) {
  return {.method = wire.method == "HEAD" ? "GET" : wire.method,
          .path = wire.path,
          .query = {wire.params.begin(), wire.params.end()},
          .if_none_match = wire.get_header_value("If-None-Match")};
}

/// Keeps other sites from framing a reply, or from loading it as a script, a style or an image.
void shield(const Response& response, httplib::Response& wire) {
  const bool page = response.content_type == kPageType;
  wire.headers.emplace("Content-Security-Policy",
                       page ? dashboard_policy() : "default-src 'none'; frame-ancestors 'none'");
  wire.headers.emplace("X-Content-Type-Options", "nosniff");
  wire.headers.emplace("Cross-Origin-Resource-Policy", "same-origin");
  if (page) wire.headers.emplace("X-Frame-Options", "DENY");
}

/// An image or a link on another site sends no Origin, yet its lookups would count as demand.
/// Only a link to the dashboard is let through.
bool is_from_another_site(const httplib::Request& wire, const std::string& authority) {
  if (wire.has_header("Origin"))
    return !lowercase(wire.get_header_value("Origin")).ends_with("://" + authority);
  const std::string site = wire.get_header_value("Sec-Fetch-Site");
  return (site == "cross-site" || site == "same-site") && wire.path != "/";
}

void deliver(Response response, httplib::Response& wire) {
  shield(response, wire);
  wire.status = response.status;
  wire.body = std::move(response.body);
  wire.headers.emplace("Content-Type", std::move(response.content_type));
  if (!response.etag.empty()) wire.headers.emplace("ETag", std::move(response.etag));
  if (!response.allow.empty()) wire.headers.emplace("Allow", std::move(response.allow));
  if (response.status == 401) wire.headers.emplace("WWW-Authenticate", "Bearer");
  if (!current->reusable) wire.headers.emplace("Connection", "close");
}

}  // namespace

class HttpFront::Server : public httplib::Server {
 public:
  Server(HttpFront::Handler handler, std::string token, std::vector<std::string> host_names)
      : handler_(std::move(handler)), token_(std::move(token)), host_names_(std::move(host_names)) {
    host_names_.emplace_back("localhost");
    set_keep_alive_max_count(1'000'000'000);
    set_pre_routing_handler([this](const httplib::Request& wire, httplib::Response& out) {
      std::optional<Response> response = without_body(wire);
      if (response) deliver(std::move(*response), out);
      return response ? HandlerResponse::Handled : HandlerResponse::Unhandled;
    });
    const HandlerWithContentReader read_body = [this](const httplib::Request& wire,
                                                      httplib::Response& out,
                                                      const httplib::ContentReader& reader) {
      deliver(with_body(wire, reader, out), out);
    };
    Post(".*", read_body).Put(".*", read_body).Delete(".*", read_body);
    set_exception_handler(
        [](const httplib::Request&, httplib::Response& out, const std::exception_ptr&) {
          deliver(problem(500, "the daemon could not handle the request"), out);
        });
    set_error_handler(HandlerWithResponse([](const httplib::Request&, httplib::Response& out) {
      if (out.body.empty())
        deliver(problem(400, "this is not a well-formed HTTP/1.1 request"), out);
      return HandlerResponse::Handled;
    }));
  }

  void serve(int socket) {
    BoundedStream stream(socket, kPatience);
    BoundedStream::Head head = stream.next_head();
    for (; head == BoundedStream::Head::ready; head = stream.next_head()) {
      Exchange exchange{stream};
      current = &exchange;
      bool closed = false;
      const bool answered = process(*this, stream, closed) && stream.flush();
      current = nullptr;
      if (!answered || closed || !exchange.reusable) break;
    }
    if (head == BoundedStream::Head::target_too_long || head == BoundedStream::Head::too_large) {
      const Response refusal = head == BoundedStream::Head::too_large
                                   ? problem(431, fmt::format("the request's head is over {} bytes",
                                                              BoundedStream::kLargestHead))
                                   : problem(414, fmt::format("the request line is over {} bytes",
                                                              BoundedStream::kLongestTarget));
      const std::string text = fmt::format(
          "HTTP/1.1 {} Refused\r\nConnection: close\r\nContent-Type: {}\r\nContent-Length: "
          "{}\r\n\r\n{}",
          refusal.status, refusal.content_type, refusal.body.size(), refusal.body);
      stream.write(text.data(), text.size());
    }
    stream.linger();
  }

 private:
  /// Version 0.18 of the library added the addresses.
  template <typename Self>
  static bool process(Self& self, BoundedStream& stream, bool& closed) {
    if constexpr (requires { self.process_request(stream, false, closed, nullptr); }) {
      return self.process_request(stream, false, closed, nullptr);
    } else {
      return self.process_request(stream, "", 0, "", 0, false, closed, nullptr);
    }
  }

  [[nodiscard]] bool has_token(const httplib::Request& wire) const {
    constexpr std::string_view kScheme = "bearer ";
    const std::string header = wire.get_header_value("Authorization");
    if (lowercase(header.substr(0, kScheme.size())) != kScheme) return false;
    const std::string_view offered = trim(std::string_view(header).substr(kScheme.size()));
    return offered.size() == token_.size() &&
           CRYPTO_memcmp(offered.data(), token_.data(), token_.size()) == 0;
  }

  [[nodiscard]] std::optional<Response> refuse_stranger(const httplib::Request& wire) const {
    const std::string authority = lowercase(wire.get_header_value("Host"));
    const std::string host =
        authority.substr(0, authority.ends_with(']') ? std::string::npos : authority.rfind(':'));
    if (!host.empty() && std::ranges::find(host_names_, host) == host_names_.end() &&
        !is_address(host)) {
      return problem(
          403, fmt::format("the daemon does not answer to the name {}; start it with --host-name",
                           quote(host)));
    }
    if (is_from_another_site(wire, authority))
      return problem(403, "pages from other sites may not call the daemon");
    return std::nullopt;
  }

  /// Nothing if the reply depends on a body that has yet to be read.
  [[nodiscard]] std::optional<Response> without_body(const httplib::Request& wire) const {
    const bool chunked = wire.has_header("Transfer-Encoding");
    const std::int64_t length =
        wire.has_header("Content-Length")
            ? parse_integer(wire.get_header_value("Content-Length")).value_or(-1)
            : 0;
    current->reusable = !chunked && length == 0;
    if (auto refusal = refuse_stranger(wire)) return refusal;
    const Request request = request_of(wire);
    if (request.query.size() != wire.params.size())
      return problem(400, "the query gives a parameter twice; keep one");
    if (current->reusable || request.method == "GET") return handler_(request, has_token(wire));

    if (auto refusal = refuse_early(request, has_token(wire))) return refusal;
    if (length < 0) return problem(400, "Content-Length is not a length");
    if (static_cast<std::size_t>(length) > body_limit(wire)) return too_large(wire);
    if (wire.is_multipart_form_data())
      return problem(415, "send JSON as the body itself, as curl's --data-binary does");
    current->stream.allow_body(2 * body_limit(wire));  // chunk headers take room too
    return std::nullopt;
  }

  /// The limit applies to the body as it is after unchunking and decompression.
  [[nodiscard]] Response with_body(const httplib::Request& wire,
                                   const httplib::ContentReader& reader,
                                   const httplib::Response& out) const {
    Request request = request_of(wire);
    current->reusable = reader([&](const char* data, std::size_t size) {
      return request.body.append(data, size).size() <= body_limit(wire);
    });
    if (request.body.size() > body_limit(wire)) return too_large(wire);
    if (out.status == 415)
      return problem(415, "this build cannot read that Content-Encoding; send the body as it is");
    if (!current->reusable) return problem(400, "the body is cut short or wrongly encoded");
    current->reusable = wire.method != "DELETE";  // the library skips a chunked body there
    return handler_(request, has_token(wire));
  }

  HttpFront::Handler handler_;
  std::string token_;
  std::vector<std::string> host_names_;
};

HttpFront::HttpFront(Handler handler, std::string token, std::vector<std::string> host_names)
    : server_(
          std::make_unique<Server>(std::move(handler), std::move(token), std::move(host_names))) {}

HttpFront::~HttpFront() = default;

void HttpFront::serve(int socket) {
  try {
    server_->serve(socket);
  } catch (const std::exception& error) {
    spdlog::error("a connection failed: {}", error.what());
  }
}

}  // namespace ndtune

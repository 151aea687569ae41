#include "tuner/compiler/protocol/conversation.h"

#include <poll.h>

#include "tuner/base/channel.h"

namespace ndtune::compiler {
namespace {

AwaitReady until_ready(const Link& link, short event) {
  return [&link, event] {
    pollfd watched{event == POLLIN ? link.in : link.out, event, 0};
    const int milliseconds = link.patience ? static_cast<int>(1e3 * link.patience->count()) : -1;
    return poll(&watched, 1, milliseconds) != 0;
  };
}

bool send(const Link& link, const Json& message) {
  return send_message(link.out, message, until_ready(link, POLLOUT),
                      link.in == link.out ? Medium::socket : Medium::pipe);
}

std::optional<Json> receive(const Link& link) {
  return receive_message(link.in, until_ready(link, POLLIN));
}

}  // namespace

std::optional<Response> send_request(const Link& link, const Request& request,
                                     const FileReader& read) {
  for (Json message = write_request(request); send(link, message);) {
    const auto reply = receive(link);
    if (!reply) break;
    Response response = read_response(*reply);
    const auto* wanted = std::get_if<WantFile>(&response);
    if (wanted == nullptr) return response;
    const auto text = read ? read(wanted->path) : std::nullopt;
    message = write_file_text({text.has_value(), text.value_or("")});
  }
  return std::nullopt;
}

bool answer_request(const Link& link, const Responder& respond) {
  const auto message = receive(link);
  if (!message) return false;
  const FileReader read = [&](const std::filesystem::path& path) {
    const auto reply = send(link, write_response(WantFile{path})) ? receive(link) : std::nullopt;
    if (!reply) throw std::runtime_error("the request was given up");
    FileText file = read_file_text(*reply);
    return file.found ? std::optional(std::move(file.text)) : std::nullopt;
  };
  Response response;
  try {
    response = respond(read_request(*message), read);
  } catch (const InputError& error) {
    response = Rejection{error.fault(), error.what()};
  } catch (const std::runtime_error& error) {
    response = Rejection{Fault::unusable, error.what()};
  }
  return send(link, write_response(response));
}

Analysis analysis_in(Response response) {
  if (const auto* rejection = std::get_if<Rejection>(&response)) {
    if (rejection->fault != Fault::too_large) throw std::runtime_error(rejection->message);
    return {.error = rejection->message};
  }
  return reply_in<AnalysisRequest>(std::move(response));
}

Inlined inline_includes(InlineRequest request, const FileReader& read, const Responder& compiler) {
  request.text = clean_source(request.text, request.name);
  if (!may_include(request.text)) return {std::move(request.text), {}};
  const bool for_app = request.for_app;
  return reply_in<InlineRequest>(compiler(request, [&](const std::filesystem::path& path) {
    return read_header(read, path, for_app);
  }));
}

}  // namespace ndtune::compiler

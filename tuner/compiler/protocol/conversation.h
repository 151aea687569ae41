#pragma once

// One request to the compiler and its reply, with the questions about files in between.

#include <functional>
#include <optional>

#include "tuner/compiler/protocol/messages.h"
#include "tuner/model/source.h"

namespace ndtune::compiler {

/// Descriptors that someone else owns: two pipes, or the same socket twice.
struct Link {
  int in = -1;
  int out = -1;
  std::optional<Seconds> patience = {};  ///< for each read or write
};

/// Anything that answers requests, and reads files only through the reader.
using Responder = std::function<Response(const Request&, const FileReader&)>;

/// Nothing if the other end is gone or too slow. Throws what `read` throws.
std::optional<Response> send_request(const Link& link, const Request& request,
                                     const FileReader& read);

/// Answers one request. False if there is none, since the other end is gone or too slow.
bool answer_request(const Link& link, const Responder& respond);

/// The reply to a request of that kind. Throws a Rejection as an InputError.
template <typename Kind>
typename Kind::Reply reply_in(Response response) {
  if (const auto* rejection = std::get_if<Rejection>(&response))
    throw InputError(rejection->fault, rejection->message);
  return std::get<typename Kind::Reply>(std::move(response));
}

/// The reply to an AnalysisRequest, with a Rejection as its error.
Analysis analysis_in(Response response);

/// Makes source self-contained: UTF-8 with LF line ends, and with each `#include` replaced by the
/// file's text, keeping line numbers. One that `read` cannot find becomes an `#error`, so it is
/// harmless in an inactive branch and no compiler opens a file on the source's behalf.
/// Throws InputError.
Inlined inline_includes(InlineRequest request, const FileReader& read, const Responder& compiler);

}  // namespace ndtune::compiler

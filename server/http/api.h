#pragma once

#include "client/remote/exchange.h"
#include "server/jobs/service.h"

namespace ndtune {

/// The REST interface, apart from any transport, so that commands without a daemon run the very
/// same code. docs/api.md describes it. Thread-safe. Errors become problem documents.
Response respond(Service& service, const Request& request, bool has_token);

/// The refusal that `respond` would give whatever the body, so that none need be read.
std::optional<Response> refuse_early(const Request& request, bool has_token);

/// An RFC 9457 problem document.
Response problem(int status, const std::string& detail);

}  // namespace ndtune

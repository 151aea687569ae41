#pragma once

// The way to Clang, which runs in a process of its own under caps on time and memory. The process
// starts when a request is not in the cache. All of this is thread-safe, and throws
// std::runtime_error if the process cannot run.

#include <filesystem>

#include "tuner/compiler/protocol/conversation.h"

namespace ndtune::compiler {

/// A Responder. A request that passes a cap, or crashes Clang, gets a Rejection.
Response respond(const Request& request, const FileReader& read);

/// See `inline_includes`. `name` is the path of the text's own file, for `read`.
Inlined self_contained(std::string text, const std::string& name, const BuildOptions& options,
                       const FileReader& read);
/// Throws InputError if it passes a cap.
TextFacts scan(const std::string& source, const std::string& options);
/// Passing a cap is an error in the analysis.
Analysis analyse(const AnalysisRequest& request);

/// From now on, replies are also cached in this state folder.
void cache_replies_in(const std::filesystem::path& state);
/// Ends the process if it has had no request for that long, which frees its memory.
void retire(Seconds idle);

}  // namespace ndtune::compiler

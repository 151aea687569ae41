#pragma once

#include "client/recording/counters.h"
#include "client/recording/run_folder.h"
#include "tuner/compiler/protocol/conversation.h"

namespace ndtune::interposer {

/// The `ndtune run` that started the app.
struct Run {
  RunFolder folder;
  RunCounters& counters;
};

/// Null if there is none, or if the app's runtime cannot be watched. The first call tells the run
/// that OpenCL is used.
const Run* this_run();

// These tell the run of a failure, and throw std::system_error.

/// Checks that a file of this size is within the process's limit, beyond which SIGXFSZ ends it.
void require_file_size(std::size_t bytes);
/// Writes a whole file, or none. Its folder is made if the run's still exists.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// A Responder that asks the compiler of `ndtune run`. Throws LeftAlone if that has ended.
compiler::Response ask_compiler(const compiler::Request& request, const FileReader& read);

}  // namespace ndtune::interposer

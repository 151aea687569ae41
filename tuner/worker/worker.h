#pragma once

namespace ndtune::worker {

/// The life of a worker process: answers requests until its supervisor goes, and never returns.
[[noreturn]] void serve_supervisor();

}  // namespace ndtune::worker

#pragma once

#include "tuner/worker/program_cache.h"

namespace ndtune::worker {

/// The name by which programs.h knows the cache.
using Compiler = ProgramCache;

}  // namespace ndtune::worker

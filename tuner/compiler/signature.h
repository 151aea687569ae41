#pragma once

#include <string>

#include "tuner/compiler/protocol/facts.h"
#include "tuner/model/manifest.h"

namespace ndtune::compiler {

/// How a manifest's arguments fail to fit its kernels' parameters, with the fix. Empty if they fit,
/// or if the analysis does not tell.
std::string find_misfit(const Manifest& manifest, const Analysis& analysis);

}  // namespace ndtune::compiler

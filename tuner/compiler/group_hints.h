#pragma once

#include <string>
#include <vector>

#include "tuner/compiler/protocol/facts.h"
#include "tuner/model/manifest.h"

namespace ndtune::compiler {

/// Says which group a manifest's first kernel seems written for: the one that fills its fixed
/// `__local` arrays, with an item for each index that it compares a local id with.
void guess_groups(const Manifest& manifest, const KernelFacts& kernel, GroupUse& use);

/// Constraints such as `lx <= (64)`, for each fixed `__local` array that all items write at their
/// local id. No check of buffers would see a larger group overrun it.
std::vector<std::string> local_array_bounds(const Manifest& manifest, const KernelFacts& kernel);

/// A constant as an expression over `variables`, or as its value if it is none.
std::string as_expression(const Constant& constant, const std::vector<std::string>& variables);

}  // namespace ndtune::compiler

#pragma once

#include "tuner/compiler/protocol/facts.h"
#include "tuner/model/kernel.h"

namespace ndtune::compiler {

/// Sets what a kernel's source says on any device: which params and sizes it takes as macros, how
/// it uses its groups, and why it has no variants. Returns the analysis for the default params.
Analysis read_source_facts(Kernel& kernel);

}  // namespace ndtune::compiler

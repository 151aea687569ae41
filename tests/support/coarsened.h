#pragma once

#include "tuner/compiler/compiler.h"
#include "tuner/compiler/kernel_analysis.h"

namespace ndtune::testing {

/// What a job would make of the kernel, on a device with no macros of its own.
inline compiler::Rewriting rewriting_of(const Kernel& kernel) {
  return rewriting_of(
      kernel.manifest, {},
      compiler::analyse(compiler::request_for(kernel, kernel.manifest.reference.params)));
}

}  // namespace ndtune::testing

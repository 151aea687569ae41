#pragma once

#include <map>
#include <string>

#include "tuner/compiler/protocol/facts.h"

namespace ndtune::compiler {

/// A macro that a source expects to be given.
struct OpenMacro {
  std::int64_t value = 0;
  bool has_default = false;  ///< the value is the source's own, under `#ifndef`
};

/// A kernel that compiles once its source's open macros have values.
struct CompletedKernel {
  KernelFacts facts;
  std::map<std::string, OpenMacro> macros;
  std::set<std::string> types;  ///< that it never declares, and that were taken to be `float`
};

/// For the kernel `entry` of self-contained source, or its only kernel if `entry` is empty.
/// Throws InputError, naming `origin`, if there is no such kernel or Clang cannot read it.
CompletedKernel complete_kernel(const std::string& source, const std::string& options,
                                const std::string& entry, const std::string& origin);

}  // namespace ndtune::compiler

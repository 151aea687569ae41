#pragma once

#include <string>
#include <vector>

#include "tuner/compiler/protocol/messages.h"
#include "tuner/model/kernel.h"

namespace ndtune::compiler {

/// A source in which each item of one kernel does the work of several. One text serves every
/// variant and size, which `build_options` selects. docs/rewriting.md shows it.
struct Rewriting {
  std::string code;  ///< empty if the kernel is left as it is
  std::string
      refusal;  ///< why it is left; of the source, it quotes only names of functions and files
};

/// Asks about a kernel's entries as they are built with these params, at its first size.
AnalysisRequest request_for(const Kernel& kernel, const std::vector<std::int64_t>& params,
                            const Dialect& dialect = {});

/// The macros that a source tests, and that only a device's compiler could define.
std::vector<std::string> device_macros(const Manifest& manifest, const TextFacts& text);

/// The macros in `asked`, as a device's compiler has them: those in `defined`, and no others.
Dialect dialect_of(const std::vector<std::string>& asked,
                   std::map<std::string, std::string> defined, std::int64_t address_bits);

/// The source of a kernel's variants, from an analysis of it. Its refusal may be public.
Rewriting rewriting_of(const Manifest& manifest, const TextFacts& text, const Analysis& analysis);

}  // namespace ndtune::compiler

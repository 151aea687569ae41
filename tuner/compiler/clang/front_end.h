#pragma once

// What the compiler process does for each request. This header brings none of Clang's.

#include "tuner/compiler/protocol/messages.h"
#include "tuner/model/source.h"

namespace ndtune::compiler {

/// Throws InputError.
Inlined inline_files(const InlineRequest& request, const FileReader& read);
TextFacts scan_text(const ScanRequest& request);
Analysis analyse_source(const AnalysisRequest& request);

}  // namespace ndtune::compiler

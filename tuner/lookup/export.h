#pragma once

// Our own JSON for moving results: the body of `GET /results`, an exported file, and an entry of
// the client library's cache. docs/api.md gives the format.

#include <memory>
#include <vector>

#include "tuner/lookup/answer.h"

namespace ndtune {

/// Without `with_sources`, only public kernels bring theirs, and the others' variants are sealed.
Json write_export(const std::vector<std::shared_ptr<const ResultTable>>& tables, bool with_sources);

/// One kernel's results for a device as it is now, so staleness and legality follow `device`, not
/// what the document says of it. Null if the kernel is not there. Throws InputError.
std::shared_ptr<const ResultTable> read_export(const Field& document, const std::string& name,
                                               const Device& device);

/// Throws InputError unless the document is an export in a format that this version reads.
void check_export(const Field& document);

}  // namespace ndtune

#pragma once

#include <string>
#include <string_view>

#include "tuner/model/manifest.h"

namespace ndtune {

/// A source in which each item of one kernel does the work of several. One text serves every
/// variant and size, which `build_options` selects. docs/rewriting.md shows it.
struct Rewriting {
  std::string code;     ///< empty if the kernel is left as it is
  std::string hash;     ///< of the code, so that what was verified is what is served
  std::string refusal;  ///< why it is left; it quotes none of the source
};

/// Why regrouping or reordering the items of `entry` could change its result; empty if it cannot.
/// `source` is self-contained, and `options` are the compiler's.
std::string dependence_of(std::string_view source, std::string_view options,
                          const std::string& entry);

/// Whether regrouping alone could, as through local ids, local memory or barriers.
bool depends_on_group(std::string_view source, std::string_view options, const std::string& entry);

/// Accepts any text.
Rewriting rewrite_kernel(const Manifest& manifest, std::string_view source);

}  // namespace ndtune

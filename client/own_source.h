#pragma once

#include <optional>
#include <string>

#include "tuner/model/kernel.h"

/// The source that an app brings, and the options that it builds it with. Immutable.
struct ndtune_source {
  ndtune_source() = default;
  /// With `text` null or unreadable, it matches no kernel.
  ndtune_source(const char* own_text, const char* own_options);

  /// Whether the kernel was tuned for just this source. The app's own values of params do not
  /// count, since a served launch replaces them.
  [[nodiscard]] bool matches(const ndtune::Kernel& kernel) const;
  /// The kernel's source as it was tuned, which opens the sealed code of its variants. Nothing
  /// unless this source matches.
  [[nodiscard]] std::optional<std::string> source_of(const ndtune::Kernel& kernel) const {
    return matches(kernel) ? std::optional(self_contained) : std::nullopt;
  }
  /// The values that its options give a manifest's params, or else those of the reference.
  [[nodiscard]] std::vector<std::int64_t> params(const ndtune::Manifest& manifest) const;

  std::string text;
  std::string options;
  std::string self_contained;  ///< empty if it could not be made
  ndtune::BuildOptions parsed;
};

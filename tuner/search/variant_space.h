#pragma once

#include "tuner/model/trial.h"
#include "tuner/search/kernel_space.h"
#include "tuner/search/strategy.h"

namespace ndtune {

/// The variants of one generated source, for one setting of the kernel's params. The axes are the
/// work per item along each dimension, whether it is contiguous, and the local size if that is
/// searched.
class VariantSpace {
 public:
  /// The manifest must outlive the space and its coordinates.
  VariantSpace(const Manifest& manifest, const Device& device, const Size& size,
               const std::vector<std::int64_t>& params, SourceId source);

  /// What trials of the kernel's own source suggest: a group's shape suits all variants alike.
  [[nodiscard]] Prior guess_from(const std::vector<Trial>& own) const;

  Coordinates coordinates;
  Space space;

 private:
  std::vector<Variant> variants_;
};

}  // namespace ndtune

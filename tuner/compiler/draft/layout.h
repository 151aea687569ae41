#pragma once

#include <optional>

#include "tuner/base/element_type.h"
#include "tuner/base/json.h"
#include "tuner/compiler/protocol/facts.h"

namespace ndtune::compiler {

/// The scalars that a struct or an untyped pointer is supplied as.
struct Layout {
  ElementType type;
  std::int64_t per_element = 1;
  bool opaque = false;  ///< random bytes would make no sense to the kernel
};

Layout layout_of(const Parameter& parameter);

/// The `type` and `value` of a vector that has the bytes of a struct whose whole numbers are 1 and
/// whose reals are 0.5. Nothing if no vector has its size.
std::optional<Json> struct_as_vector(const Parameter& parameter);

}  // namespace ndtune::compiler

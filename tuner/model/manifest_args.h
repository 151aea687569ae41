#pragma once

#include "tuner/model/manifest.h"

namespace ndtune {

/// A number or an expression's text. Throws InputError if it uses a variable from `end_slot` on.
Expression read_expression(const Field& field, const Manifest& manifest,
                           std::size_t end_slot = kMostVariables - 1);

/// The `args` of a manifest whose sizes and params have been read. Throws InputError.
std::vector<Arg> read_args(const Field& root, const Manifest& manifest);

/// For each of its `datasets`, those `args` with that entry's fields in place of their own.
std::vector<std::vector<Arg>> read_datasets(const Field& root, const Manifest& manifest);

}  // namespace ndtune

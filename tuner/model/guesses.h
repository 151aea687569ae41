#pragma once

#include "tuner/model/manifest.h"

namespace ndtune {

/// The description of a draft has this, its guesses with "; " between them, and a full stop.
inline constexpr std::string_view kDraftPreamble = "Written by ndtune init. Guessed: ";

/// Which guesses of `ndtune init` a manifest still rests on: those under `guessed` whose value has
/// not been edited since. The rest of the manifest has been read. Throws InputError.
Guesses read_guesses(const Field& root, const Manifest& manifest);

/// What to add to the failure of a manifest that `ndtune init` wrote: the guesses that it may be
/// due to. Empty for any other manifest.
std::string blame_guesses(const Json& document, const std::string& failure);

}  // namespace ndtune

#pragma once

#include "tuner/model/manifest.h"

namespace ndtune {

/// Which guesses of `ndtune init` a manifest still rests on: those under `guessed` whose value has
/// not been edited since. The rest of the manifest has been read. Throws InputError.
Guesses read_guesses(const Field& root, const Manifest& manifest);

}  // namespace ndtune

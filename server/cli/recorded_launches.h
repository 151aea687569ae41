#pragma once

#include "server/cli/recording.h"

namespace ndtune {

/// Whether a launch of the site was recorded whole, and not just its first of several.
bool is_recorded(const RunFolder& folder, const Recorded& site);

/// The site's recorded launches as one kernel to tune, with a data set for each but the one that is
/// timed. Throws InputError if their data could not tell a wrong launch from a right one.
KernelPackage package_of(const RunFolder& folder, const Recorded& site);

}  // namespace ndtune

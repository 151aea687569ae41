#pragma once

// Which of an app's sites `ndtune run` tunes, and how. `captures` is an export of all captured
// kernels.

#include "server/cli/recording.h"

namespace ndtune {

/// The sites that deserve a job. The others that have no result get their reason.
std::vector<Recorded*> choose_sites(std::vector<Recorded>& sites, const Recording& recording,
                                    const Json& captures);

/// Tunes those that no other run has taken, and brings `captures` up to date. A site that gets no
/// result gets its reason. If the state cannot be used, it warns. `budget` is for each site.
void tune_sites(const std::string& state, const std::string& budget, const Recording& recording,
                std::vector<Recorded*> sites, Json& captures);

}  // namespace ndtune

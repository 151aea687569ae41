#pragma once

// Earlier searches, from here and from elsewhere, as priors.

#include "server/store/database.h"
#include "tuner/exchange/foreign_prior.h"
#include "tuner/model/device.h"
#include "tuner/model/kernel.h"

namespace ndtune {

/// False if it was there already.
bool save_prior(Sql& sql, const ForeignPrior& prior);

/// The first one after the id `after`, with its `id`, or null. Unless `kernel` is null, it must
/// name that kernel or its function.
Json next_prior(Sql& sql, std::int64_t after, const Manifest* kernel);

/// Up to four searches that were made on other hosts, or by other tuners, as trials of this kernel.
/// Those on the same device come first, and then those of the nearest size.
std::vector<std::vector<Trial>> load_imported_priors(Sql& sql, const Kernel& kernel,
                                                     const Device& device, const Size& size);

/// The trials of up to four earlier searches for kernels of this name, on devices of this type.
/// The same device comes first, then the same version, then the nearest size.
std::vector<std::vector<Trial>> load_priors(Sql& sql, const Kernel& kernel, const Device& device,
                                            const Size& size);

}  // namespace ndtune

#pragma once

// Device models in the database.

#include <vector>

#include "server/store/database.h"
#include "tuner/model/device.h"

namespace ndtune {

void save_device(Sql& sql, const Device& device);
std::vector<Device> load_devices(Sql& sql);

/// Whether a model is stored under several ids, as releases up to 0.2 did after an update.
bool has_split_models(const std::vector<Device>& devices);
/// Moves all that belongs to each such model to the id that was tuned on last. Of two results for
/// one size, a pinned one stays, or else the newer. The other remains in the history.
void join_split_models(Sql& sql);

}  // namespace ndtune

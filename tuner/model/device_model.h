#pragma once

// Which descriptions are of one device model, and the ids that a model answers to.
//
// Releases up to 0.2 made an id from the whole name, which some drivers change with each update.
// Such ids live on in states, exports, caches and scripts, so a model may have several.

#include <optional>

#include "tuner/model/device.h"

namespace ndtune {

/// The name without the parts that an update of the driver, LLVM or Linux changes.
std::string model_name(const Device& device);

/// The id that releases up to 0.2 give it under its present name.
std::string legacy_id(const Device& device);

/// The device under one of its ids, with the name that this id was made from. Nothing if the id is
/// not one of its own.
std::optional<Device> known_as(const Device& device, std::string_view id);

/// The entry of `devices` that describes the same model, or null. A description without a board
/// fits any board, unless that leaves a choice.
const Device* find_model(std::span<const Device> devices, const Device& device);

/// `latest` under `id`, answering also to the ids of `other`, which is of the same model.
Device unite(Device latest, const Device& other, const std::string& id);

}  // namespace ndtune

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "tuner/spec/json.h"

namespace ndtune {

/// What makes a launch legal on a device.
struct DeviceLimits {
  std::int64_t group_size = 1;
  std::array<std::int64_t, 3> local_size{1, 1, 1};
  std::int64_t local_bytes = 0;
  std::int64_t buffer_bytes = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t address_bits = 64;

  bool operator==(const DeviceLimits&) const = default;
};

/// A device model under its current driver. Identical cards are one model.
struct Device {
  std::string id;  ///< from `device_id`
  std::string vendor;
  std::string name;
  std::string platform;
  std::int64_t compute_units = 0;
  std::string type;  ///< gpu, cpu or accelerator
  std::string driver;
  DeviceLimits limits;

  [[nodiscard]] bool is_cpu() const { return type == "cpu"; }
  bool operator==(const Device&) const = default;
};

/// The name as a slug, and a hash of vendor, name, compute units and platform. The driver is no
/// part of it, so results outlive an update.
std::string device_id(const Device& device);

/// The device that a user's selector means, or null if none fits. Throws InputError if several do.
const Device* match_device(std::span<const Device> devices, std::string_view selector);

/// "id (name), ..." for messages.
std::string list_devices(std::span<const Device> devices);

Json write_device(const Device& device);
Device read_device(const Field& field);

}  // namespace ndtune

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tuner/base/json.h"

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

/// What a driver calls a device.
struct DeviceName {
  std::string vendor;
  std::string name;

  bool operator==(const DeviceName&) const = default;
};

/// A device model under its current driver. Identical cards are one model.
struct Device {
  std::string id;  ///< from `device_id`, unless a state has stored the model under an older one
  std::string vendor;
  std::string name;
  std::string platform;
  std::int64_t compute_units = 0;
  std::string type;  ///< gpu, cpu or accelerator
  std::string driver;
  DeviceLimits limits;
  std::string opencl = {};  ///< the version that it supports, such as 1.2; empty if unknown
  std::string board = {};   ///< tells boards with one name apart, where the driver can
  std::vector<DeviceName> former_names = {};  ///< those that its older ids were made from

  [[nodiscard]] bool is_cpu() const { return type == "cpu"; }
  bool operator==(const Device&) const = default;
};

/// A slug, and a hash of vendor, name, board, compute units and platform. Neither the driver nor
/// the version text in the name is part of it, so results outlive an update.
std::string device_id(const Device& device);

/// The device that a user's selector means, or null if none fits. Throws InputError if several do.
const Device* match_device(std::span<const Device> devices, std::string_view selector);

/// "id (name), ..." for messages.
std::string list_devices(std::span<const Device> devices);

Json write_device(const Device& device);
Device read_device(const Field& field);

}  // namespace ndtune

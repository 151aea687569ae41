#include "tuner/spec/device.h"

#include <vector>

#include "tuner/spec/bytes.h"
#include "tuner/spec/error.h"

namespace ndtune {

std::string device_id(const Device& device) {
  std::string slug;
  for (const char c : lowercase(device.name).substr(0, 64) + ' ') {
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      slug += c;
    } else if (!slug.empty() && slug.back() != '-') {
      slug += '-';
    }
  }
  return slug + sha256(fmt::format("{}\n{}\n{}\n{}", device.vendor, device.name,
                                   device.compute_units, device.platform))
                    .substr(0, 4);
}

const Device* match_device(std::span<const Device> devices, std::string_view selector) {
  for (const Device& device : devices) {
    if (device.id == selector) return &device;
  }
  const std::string wanted = lowercase(trim(selector));
  const auto only = [&](auto fits) -> const Device* {
    const Device* found = nullptr;
    for (const Device& device : devices) {
      if (!fits(device)) continue;
      if (found == nullptr) {
        found = &device;
        continue;
      }
      std::vector<Device> candidates;
      std::ranges::copy_if(devices, std::back_inserter(candidates), fits);
      fail("{}; name one of: {}",
           wanted.empty() ? "there are several devices"
                          : fmt::format("the device {} fits several models", quote(selector)),
           list_devices(candidates));
    }
    return found;
  };
  if (wanted == "gpu" || wanted == "cpu") {
    return only([&](const Device& d) { return d.type == wanted; });
  }
  if (const Device* named = only([&](const Device& d) { return lowercase(d.name) == wanted; })) {
    return named;
  }
  return only([&](const Device& d) { return lowercase(d.name).find(wanted) != std::string::npos; });
}

std::string list_devices(std::span<const Device> devices) {
  std::vector<std::string> entries;
  for (const Device& device : devices)
    entries.push_back(fmt::format("{} ({})", device.id, device.name));
  return fmt::format("{}", fmt::join(entries, ", "));
}

Json write_device(const Device& device) {
  const DeviceLimits& limits = device.limits;
  return {{"id", device.id},
          {"name", device.name},
          {"type", device.type},
          {"vendor", device.vendor},
          {"platform", device.platform},
          {"compute_units", device.compute_units},
          {"driver", device.driver},
          {"limits",
           {{"group_size", limits.group_size},
            {"local_size", limits.local_size},
            {"local_bytes", limits.local_bytes},
            {"buffer_bytes", limits.buffer_bytes},
            {"memory_bytes", limits.memory_bytes},
            {"address_bits", limits.address_bits}}}};
}

Device read_device(const Field& field) {
  const Field limits = field["limits"];
  const std::vector<Field> local = limits["local_size"].items(3, 3);
  return {.id = field["id"].text(),
          .vendor = field["vendor"].text(),
          .name = field["name"].text(),
          .platform = field["platform"].text(),
          .compute_units = field["compute_units"].integer(0),
          .type = field["type"].text(),
          .driver = field["driver"].text(),
          .limits = {.group_size = limits["group_size"].integer(1),
                     .local_size = {local[0].integer(1), local[1].integer(1), local[2].integer(1)},
                     .local_bytes = limits["local_bytes"].integer(0),
                     .buffer_bytes = limits["buffer_bytes"].integer(0),
                     .memory_bytes = limits["memory_bytes"].integer(0),
                     .address_bits = limits["address_bits"].integer(32, 64)}};
}

}  // namespace ndtune

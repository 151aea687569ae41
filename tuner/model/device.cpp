#include "tuner/model/device.h"

#include <vector>

#include "tuner/base/error.h"
#include "tuner/model/device_model.h"

namespace ndtune {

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
  const auto holds = [&](const std::string& name) {
    return lowercase(name).find(wanted) != std::string::npos;
  };
  if (const Device* part = only([&](const Device& d) { return holds(d.name) || holds(d.board); }))
    return part;
  // An id or a full name from before an update.
  return only([&](const Device& d) {
    return known_as(d, selector) ||
           model_name({.name = std::string(selector), .platform = d.platform}) == model_name(d);
  });
}

std::string list_devices(std::span<const Device> devices) {
  std::vector<std::string> entries;
  for (const Device& device : devices)
    entries.push_back(fmt::format("{} ({})", device.id, device.name));
  return fmt::format("{}", fmt::join(entries, ", "));
}

Json write_device(const Device& device) {
  const DeviceLimits& limits = device.limits;
  Json json = {{"id", device.id},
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
  if (!device.opencl.empty()) json["opencl"] = device.opencl;
  if (!device.board.empty()) json["board"] = device.board;
  for (const DeviceName& former : device.former_names)
    json["former_names"].push_back({{"vendor", former.vendor}, {"name", former.name}});
  return json;
}

Device read_device(const Field& field) {
  const Field limits = field["limits"];
  const std::vector<Field> local = limits["local_size"].items(3, 3);
  std::vector<DeviceName> former_names;
  if (const auto listed = field.find("former_names")) {
    for (const Field& former : listed->items())
      former_names.push_back({former["vendor"].text(), former["name"].text()});
  }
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
                     .address_bits = limits["address_bits"].integer(32, 64)},
          .opencl = field.text_or("opencl", ""),
          .board = field.text_or("board", ""),
          .former_names = std::move(former_names)};
}

}  // namespace ndtune

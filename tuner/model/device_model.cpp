#include "tuner/model/device_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "tuner/base/bytes.h"

namespace ndtune {
namespace {

constexpr auto kNowhere = std::string_view::npos;

/// PoCL's CPU devices are DRIVER-LLVMCPU-PROCESSOR. Version 4 renamed the drivers, and a newer LLVM
/// may know the processor by another name, such as znver4 for znver3.
std::string pocl_model(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kDrivers{
      {{"cpu-minimal-", "cpu-minimal-"},
       {"basic-", "cpu-minimal-"},
       {"cpu-tbb-", "cpu-tbb-"},
       {"pthread-", "cpu-"},
       {"cpu-", "cpu-"}}};
  for (const auto& [prefix, driver] : kDrivers) {
    if (!name.starts_with(prefix)) continue;
    // LLVM's names are in lower case and may hold hyphens. A processor's has a capital or a space.
    const auto processor = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.()-");
    return std::string(driver).append(name.substr(name.rfind('-', processor) + 1));
  }
  return std::string(name);
}

bool names_software(std::string_view item) {
  return item.starts_with("LLVM ") || item.starts_with("DRM ") || item == "ACO";
}

/// Keeps the hardware of a list like "radeonsi, navi21, LLVM 15.0.6, DRM 3.49, 6.1.0-13-amd64".
std::string mesa_hardware(const std::vector<std::string_view>& items) {
  std::vector<std::string> kept;
  for (const std::string_view item : items) {
    const bool is_release = item.find('.') != kNowhere;
    if (!names_software(item) && !is_release && item != "radeonsi") kept.push_back(lowercase(item));
  }
  return kept.empty() ? "" : fmt::format("({})", fmt::join(kept, ", "));
}

/// Mesa lists versions in brackets, and its Zink driver starts with the version of Vulkan.
std::string mesa_model(std::string name) {
  constexpr std::string_view kZink = "zink Vulkan ";
  if (name.starts_with(kZink)) name.erase(kZink.size(), name.find('(') - kZink.size());
  for (auto open = name.find('('); open != kNowhere; open = name.find('(', open + 1)) {
    const auto close = name.find_first_of("()", open + 1);
    if (close == kNowhere || name[close] == '(') continue;
    auto items = split(std::string_view(name).substr(open + 1, close - open - 1), ',');
    std::ranges::transform(items, items.begin(), trim);
    if (std::ranges::any_of(items, names_software))
      name.replace(open, close - open + 1, mesa_hardware(items));
  }
  return std::string(trim(name));
}

std::string identity(const Device& device, const DeviceName& as) {
  return fmt::format("{}\n{}\n{}\n{}", as.vendor, as.name, device.compute_units, device.platform);
}

/// What all descriptions of a model share, apart from the board.
std::string model_identity(const Device& device) {
  // The vendor of llvmpipe has been "VMware, Inc.", "Mesa/X.org" and "Mesa".
  return identity(
      device, {device.name.starts_with("llvmpipe") ? "Mesa" : device.vendor, model_name(device)});
}

std::string make_id(const std::string& label, const std::string& identity) {
  std::string slug;
  for (const char c : lowercase(label).substr(0, 64) + ' ') {
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      slug += c;
    } else if (!slug.empty() && slug.back() != '-') {
      slug += '-';
    }
  }
  return slug + sha256(identity).substr(0, 4);
}

std::string id_without_board(const Device& device) {
  return make_id(model_name(device), model_identity(device));
}

std::string legacy_id(const Device& device, const DeviceName& as) {
  return make_id(as.name, identity(device, as));
}

}  // namespace

std::string model_name(const Device& device) {
  const std::string name =
      device.platform == "Portable Computing Language" ? pocl_model(device.name) : device.name;
  // ROCm adds the settings of the host, as in gfx90a:sramecc+:xnack-.
  return name.starts_with("gfx") ? name.substr(0, name.find(':')) : mesa_model(name);
}

std::string device_id(const Device& device) {
  if (device.board.empty()) return id_without_board(device);
  return make_id(model_name(device) + " " + device.board,
                 model_identity(device) + "\n" + device.board);
}

std::string legacy_id(const Device& device) {
  return legacy_id(device, {device.vendor, device.name});
}

std::optional<Device> known_as(const Device& device, std::string_view id) {
  Device known = device;
  known.id = id;
  if (id == legacy_id(device) || id == device_id(device) || id == id_without_board(device))
    return known;
  for (const DeviceName& former : device.former_names) {
    if (id != legacy_id(device, former)) continue;
    known.vendor = former.vendor;
    known.name = former.name;
    return known;
  }
  return std::nullopt;
}

const Device* find_model(std::span<const Device> devices, const Device& device) {
  const std::string wanted = model_identity(device);
  std::vector<const Device*> same;
  std::vector<const Device*> possible;
  for (const Device& other : devices) {
    if (model_identity(other) != wanted) continue;
    if (other.board == device.board) {
      same.push_back(&other);
    } else if (other.board.empty() || device.board.empty()) {
      possible.push_back(&other);
    }
  }
  const auto& fitting = same.empty() ? possible : same;
  const auto named = std::ranges::find(fitting, legacy_id(device), &Device::id);
  if (named != fitting.end()) return *named;
  const bool is_choice = same.empty() && device.board.empty() && fitting.size() > 1;
  return fitting.empty() || is_choice ? nullptr : fitting.front();
}

Device unite(Device latest, const Device& other, const std::string& id) {
  std::vector<DeviceName> names = other.former_names;
  for (const Device* each : {&other, &std::as_const(latest)}) {
    const bool is_evident =
        each->id == id && each->vendor == latest.vendor && each->name == latest.name;
    if (each->id == legacy_id(*each) && !is_evident) names.push_back({each->vendor, each->name});
  }
  for (DeviceName& name : names) {
    if (std::ranges::count(latest.former_names, name) == 0)
      latest.former_names.push_back(std::move(name));
  }
  if (latest.board.empty()) latest.board = other.board;
  latest.id = id;
  return latest;
}

}  // namespace ndtune

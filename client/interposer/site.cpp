#include "client/interposer/site.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "client/interposer/eligibility.h"
#include "tuner/base/bytes.h"
#include "tuner/lookup/export.h"
#include "tuner/model/settings.h"

namespace ndtune::interposer {
namespace {

namespace fs = std::filesystem;

/// Beyond these, a kernel's further geometries count as one site, which is left alone.
constexpr std::size_t kMostGeometriesPerKernel = 16;

/// Never destroyed, since the app may launch while it exits.
struct Sites {
  std::mutex mutex;
  std::map<cl_device_id, Device> devices;
  std::map<std::string, std::map<Geometry, Site>> by_kernel;
  std::size_t count = 0;
};

const Json& earlier_results() {
  static const Json& results = *new Json(parse_json(
      read_file(this_run()->folder.results(), std::size_t{1} << 30), "the earlier results"));
  return results;
}

Change change_to(const Answer& answer, std::shared_ptr<const ResultTable> table) {
  const Manifest& manifest = table->kernel().manifest;
  const Launch& launch = answer.plan.launches.front();
  VariantSources::Code code = table->variants().code(answer.config.variant.source);
  if (!code && !answer.config.is_own_source())
    throw std::runtime_error("the code of its variant is sealed");
  Change change{.table = std::move(table),
                .code = std::move(code),
                .options = build_options(answer.config, manifest, answer.size)};
  for (std::size_t d = 0; d < launch.dimensions; ++d) {
    change.global[d] = static_cast<std::size_t>(launch.global[d]);
    change.local[d] = launch.local ? static_cast<std::size_t>((*launch.local)[d]) : 0;
  }
  const std::vector<std::size_t>& args = manifest.stages.front().args;
  for (std::size_t position = 0; position < args.size(); ++position) {
    if (!std::holds_alternative<BufferArg>(manifest.args[args[position]])) continue;
    change.buffers.push_back(position);
    change.firsts.push_back(
        static_cast<std::size_t>(std::ranges::find(args, args[position]) - args.begin()));
  }
  return change;
}

}  // namespace

Site* Site::of(const LaunchCall& call, const Geometry& geometry, const KernelState& kernel) {
  static Sites& sites = *new Sites;
  const auto entry = info<std::string>(driver(call.kernel).clGetKernelInfo, call.kernel,
                                       cl_kernel_info{CL_KERNEL_FUNCTION_NAME});
  const std::string source = kernel.build ? kernel.build->hash : "";

  std::unique_lock lock(sites.mutex);
  if (!sites.devices.contains(geometry.device))
    sites.devices[geometry.device] = identify(geometry.device);
  const Device& device = sites.devices.at(geometry.device);
  auto& known = sites.by_kernel[source + entry];
  const bool room = known.size() < kMostGeometriesPerKernel || known.contains(geometry);
  const Geometry counted = room ? geometry : Geometry{geometry.device};
  if (!known.contains(counted) && ++sites.count > this_run()->counters.tallies.size())
    return nullptr;
  Site& site = known[counted];
  lock.unlock();

  std::call_once(site.ready_, [&] {
    // What the app's own launch gave on one device and driver proves nothing about another.
    const std::string identity =
        fmt::format("{} {} {} {} {} {}", source, fmt::join(counted.global, "x"),
                    fmt::join(counted.local, "x"), counted.offset, device.id, device.driver);
    const std::string name =
        fmt::format("{}-{}", entry.substr(0, 100), sha256(entry + identity).substr(0, 12));
    site.description_ = {
        {"name", name},
        {"entry", entry},
        {"device", write_device(device)},
        {"global", std::vector(counted.global.begin(), std::ranges::find(counted.global, 0))}};
    site.tally_ = this_run()->counters.tally_of(name);
    if (site.tally_ == nullptr) return;
    if (site.tally_->launches == 0) site.describe(Json::object());
    try {
      site.set_up(call, counted, kernel, device);
    } catch (const std::exception& error) {
      site.describe({{"left_alone", error.what()}});
    }
  });
  return site.tally_ != nullptr ? &site : nullptr;
}

void Site::set_up(const LaunchCall& call, const Geometry& geometry, const KernelState& kernel,
                  const Device& device) {
  const std::string name = description_.at("name");
  const std::string entry = description_.at("entry");
  const compiler::KernelFacts facts = require_eligible(geometry, kernel, entry);
  auto table = read_export(Field(earlier_results(), "the earlier results"), name, device);
  if (table && is_current(*table)) {
    if (const auto answer = change_for(*table)) change_ = change_to(*answer, std::move(table));
    return;
  }
  const RunFolder& folder = this_run()->folder;
  if (!fs::exists(folder.declined(name)) && folder.repeated_failure(name).empty())
    recorder_.emplace(call, geometry, kernel, name, facts);
}

std::shared_ptr<Snapshot> Site::snapshot_for(std::uint64_t number, const KernelState& kernel) {
  if (!recorder_ || !tally_->claim_recording(number)) return nullptr;
  try {
    return recorder_->plan(kernel, *tally_);
  } catch (const std::exception& error) {
    note_unrecorded(error.what());
    return nullptr;
  }
}

void Site::note_unrecorded(const char* why) {
  if (recorder_ && !unrecorded_.exchange(true)) describe({{"unrecorded", why}});
}

void Site::refuse(const std::string& why) {
  if (!refused_.exchange(true)) describe({{"left_alone", why}});
}

void Site::describe(const Json& fields) const noexcept {
  try {
    Json described = description_;
    described.update(fields);
    const std::string name = description_.at("name");
    write_file(this_run()->folder.sites() / (name + ".json"), dump_json(described));
  } catch (const std::exception&) {
    // The run has been told, and only a row of its table is lost.
  }
}

}  // namespace ndtune::interposer

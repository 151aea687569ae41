#include "client/interposer/site.h"

#include <fmt/format.h>

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "client/interposer/capture.h"
#include "client/interposer/mapped_file.h"
#include "tuner/spec/bytes.h"
#include "tuner/spec/export.h"
#include "tuner/spec/settings.h"

namespace ndtune::interposer {
namespace {

namespace fs = std::filesystem;

/// Beyond these, a kernel's further geometries count as one site, which is left alone.
constexpr std::size_t kMostGeometriesPerKernel = 16;
constexpr std::size_t kMostSites = 1024;

/// Never destroyed, since the app may launch while it exits.
struct Sites {
  std::mutex mutex;
  std::map<cl_device_id, Device> devices;
  std::map<std::string, std::map<Geometry, Site>> by_kernel;
  std::size_t count = 0;
};

const Json& earlier_results() {
  static const Json& results = *new Json(
      parse_json(read_file(run_folder()->results(), std::size_t{1} << 30), "the earlier results"));
  return results;
}

Change change_to(const Answer& answer, std::shared_ptr<const ResultTable> table) {
  const Manifest& manifest = table->kernel().manifest;
  const Launch& launch = answer.plan.launches.front();
  Change change{.table = std::move(table),
                .rewritten = answer.config.rewrite.has_value(),
                .options = build_options(answer.config, manifest, answer.size)};
  for (std::size_t d = 0; d < launch.dimensions; ++d) {
    change.global[d] = static_cast<std::size_t>(launch.global[d]);
    change.local[d] = launch.local ? static_cast<std::size_t>((*launch.local)[d]) : 0;
  }
  const std::vector<std::size_t>& args = manifest.stages.front().args;
  for (std::size_t position = 0; position < args.size(); ++position) {
    if (manifest.args[args[position]].kind != Arg::Kind::buffer) continue;
    change.buffers.push_back(position);
    change.firsts.push_back(
        static_cast<std::size_t>(std::ranges::find(args, args[position]) - args.begin()));
  }
  return change;
}

void require_understood(const Geometry& geometry, const KernelState& kernel,
                        const std::string& entry) {
  if (!kernel.build) throw LeftAlone("its program is a binary, or was linked from parts");
  if (!kernel.build->problem.empty()) throw LeftAlone(kernel.build->problem);
  if (const std::string why = dependence_of(kernel.build->source, kernel.build->options, entry);
      !why.empty())
    throw LeftAlone(why);
  if (geometry.global[0] == 0) throw LeftAlone("the app launches it at too many sizes");
  if (geometry.offset) throw LeftAlone("it is launched with a global offset");
  if (kernel.opaque ||
      std::ranges::count(kernel.arguments, Argument::Kind::unknown, &Argument::kind) > 0)
    throw LeftAlone("it uses shared virtual memory, or an argument is not set");
}

}  // namespace

const RunFolder* run_folder() {
  static const RunFolder* const folder = []() -> const RunFolder* {
    const char* path = secure_getenv(kRunVariable);
    if (path == nullptr) return nullptr;
    const auto* made = new RunFolder{path};
    const std::ofstream seen(made->seen());
    return made;
  }();
  return folder;
}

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
  if (!known.contains(counted) && ++sites.count > kMostSites) return nullptr;
  Site& site = known[counted];
  lock.unlock();

  std::call_once(site.ready_, [&] {
    const std::string identity = fmt::format("{} {} {} {}", source, fmt::join(counted.global, "x"),
                                             fmt::join(counted.local, "x"), counted.offset);
    site.description_ = {
        {"name",
         fmt::format("{}-{}", entry.substr(0, 100), sha256(entry + identity).substr(0, 12))},
        {"entry", entry},
        {"device", write_device(device)},
        {"global", std::vector(counted.global.begin(), std::ranges::find(counted.global, 0))}};
    try {
      site.set_up(call, counted, kernel, device);
    } catch (const std::exception& error) {
      site.leave_alone(error.what());
    }
  });
  return site.tally_ != nullptr ? &site : nullptr;
}

void Site::set_up(const LaunchCall& call, const Geometry& geometry, const KernelState& kernel,
                  const Device& device) {
  static std::atomic<int> made{0};
  const RunFolder& run = *run_folder();
  folder_ = run.sites() / fmt::format("{}-{}", getpid(), ++made);
  fs::create_directory(folder_);
  tally_ = new (map_new_file(folder_ / kTallyFile, sizeof(Tally)).data()) Tally;
  leave_alone("");

  require_understood(geometry, kernel, description_.at("entry"));
  const std::string name = description_.at("name");
  if (auto table = read_export(Field(earlier_results(), "the earlier results"), name, device)) {
    if (const auto answer = change_for(*table)) change_ = change_to(*answer, std::move(table));
    return;
  }
  // Of an app's several processes, the first records.
  const std::string key = RunFolder::key(name, device.id);
  if (!fs::exists(run.declined(key)) && fs::create_directory(run.capture(key)))
    capture(call, geometry, kernel, name, run.capture(key));
}

void Site::leave_alone(const std::string& why) const {
  Json described = description_;
  described["left_alone"] = why;
  std::ofstream(folder_ / kSiteFile) << dump_json(described);
}

void Site::refuse(const std::string& why) {
  if (!refused_.exchange(true)) leave_alone(why);
}

}  // namespace ndtune::interposer

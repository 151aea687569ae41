#include "client/interposer/launching.h"

#include "client/interposer/events.h"
#include "client/interposer/site.h"
#include "client/interposer/stopwatch.h"

namespace ndtune::interposer {
namespace {

constexpr std::size_t kMostUses = 64;

/// Nothing for a launch that is empty or malformed.
std::optional<Geometry> geometry_of(const LaunchCall& call) {
  if (call.dimensions < 1 || call.dimensions > 3 || call.global == nullptr) return std::nullopt;
  Geometry geometry{info<cl_device_id>(driver(call.queue).clGetCommandQueueInfo, call.queue,
                                       cl_command_queue_info{CL_QUEUE_DEVICE})};
  for (std::size_t d = 0; d < call.dimensions; ++d) {
    if (call.global[d] == 0 || (call.local != nullptr && call.local[d] == 0)) return std::nullopt;
    geometry.global[d] = call.global[d];
    geometry.local[d] = call.local != nullptr ? call.local[d] : 0;
    geometry.offset = geometry.offset || (call.offset != nullptr && call.offset[d] != 0);
  }
  return geometry;
}

KernelState::Use& use_for(const LaunchCall& call, const Geometry& geometry, KernelState& kernel) {
  if (const auto found = kernel.uses.find(geometry); found != kernel.uses.end())
    return found->second;
  Site* site = Site::of(call, geometry, kernel);
  if (kernel.uses.size() == kMostUses) kernel.uses.clear();
  return kernel.uses[geometry] = {site};
}

/// Whether the same arguments share a buffer as when the change was verified.
bool arguments_fit(const Change& change, const KernelState& kernel) {
  try {
    return kernel.arguments_known() &&
           first_uses(kernel.arguments, change.buffers) == change.firsts;
  } catch (const LeftAlone&) {
    return false;
  }
}

void update_twin(const Change& change, cl_device_id device, const KernelState& kernel,
                 KernelState::Use& use, std::uint64_t since) {
  const cl_icd_dispatch& calls = driver(device);
  if (!use.twin) {
    const Kernel& tuned = change.table->kernel();
    cl_int status = CL_SUCCESS;
    use.twin.reset(calls.clCreateKernel(kernel.build->beside(device, *change.code, change.options),
                                        tuned.manifest.stages.front().entry.c_str(), &status));
    require(status, "making the rewritten kernel");
  }
  for (cl_uint i = 0; const Argument& argument : kernel.arguments) {
    if (argument.stamp > since)
      require(calls.clSetKernelArg(use.twin.get(), i, argument.size, argument.value()),
              "setting an argument");
    ++i;
  }
}

/// The call that stands in for the app's, if any does with these arguments.
std::optional<LaunchCall> changed_call(LaunchCall call, const Geometry& geometry,
                                       const KernelState& kernel, KernelState::Use& use) {
  const Change* change = use.site->change();
  if (change == nullptr) return std::nullopt;
  if (use.checked != kernel.stamp) {
    const std::uint64_t copied = use.fits ? use.checked : 0;
    use.checked = kernel.stamp;
    use.fits = arguments_fit(*change, kernel);
    try {
      if (use.fits && change->code) update_twin(*change, geometry.device, kernel, use, copied);
    } catch (const std::exception& error) {
      use.fits = false;
      use.site->refuse(error.what());
    }
  }
  if (!use.fits) return std::nullopt;
  if (change->code) call.kernel = use.twin.get();
  call.global = change->global.data();
  call.local = change->local[0] != 0 ? change->local.data() : nullptr;
  return call;
}

/// A launch with all decided that can throw, so that no failure can make it run twice.
struct Prepared {
  LaunchCall own;
  Site* site = nullptr;
  std::optional<LaunchCall> changed = {};
  std::shared_ptr<Snapshot> snapshot = {};
  std::optional<Stopwatch> stopwatch = {};
  Tally::Counter* sample = nullptr;
};

void prepare(KernelState& kernel, Prepared& prepared) {
  LaunchCall& call = prepared.own;
  const auto geometry = geometry_of(call);
  if (!geometry) return;
  KernelState::Use& use = use_for(call, *geometry, kernel);
  if (use.site == nullptr) return;
  prepared.site = use.site;
  prepared.changed = changed_call(call, *geometry, kernel, use);
  Tally& tally = use.site->tally();
  const std::uint64_t number = ++tally.launches;
  if (may_be_held_back()) {
    use.site->note_unrecorded("the app has a user event that is not complete when it is launched");
    return;
  }
  // A site that records has no change.
  prepared.snapshot = use.site->snapshot_for(number, kernel);
  if (prepared.snapshot) prepared.snapshot->read_inputs(call);
  prepared.sample = tally.sample_for(number);
  if (prepared.sample != nullptr) prepared.stopwatch.emplace(call, geometry->device);
}

}  // namespace

cl_int launch(const LaunchCall& call, KernelState& kernel) noexcept {
  const std::scoped_lock lock(kernel.mutex);
  Prepared prepared{call};
  try {
    prepare(kernel, prepared);
  } catch (const std::exception&) {
    // The launch goes on with whatever was decided.
  }

  cl_event own = nullptr;
  const bool watched = prepared.stopwatch || prepared.snapshot;
  cl_event* event = call.event == nullptr && watched ? &own : call.event;
  const auto send = [&](LaunchCall sent) {
    sent.event = event;
    return sent.send();
  };
  cl_int status = send(prepared.changed.value_or(prepared.own));
  if (prepared.changed && status == CL_SUCCESS) {
    ++prepared.site->tally().changed;
  } else if (prepared.changed) {
    const cl_int refusal = std::exchange(status, send(prepared.own));
    // If the app's own fails too, the fault lies in what the two share, such as the wait list.
    if (status == CL_SUCCESS)
      prepared.site->refuse("the driver refused the tuned launch: " + status_name(refusal));
  }
  if (prepared.stopwatch && status == CL_SUCCESS)
    prepared.stopwatch->stop(*event, *prepared.sample);
  if (prepared.snapshot) {
    Held<cl_event> read =
        prepared.snapshot->read_outputs(call.queue, status == CL_SUCCESS ? *event : nullptr);
    if (read && call.event != nullptr) stand_in(*call.event, std::move(read));
  }
  const Held<cl_event> released(own);
  return status;
}

}  // namespace ndtune::interposer

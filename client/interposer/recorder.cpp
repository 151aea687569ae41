#include "client/interposer/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "client/interposer/run.h"
#include "tuner/model/scalar.h"

namespace ndtune::interposer {
namespace {

/// Of a launch's buffers together, so that two launches with their outputs fit one manifest. One
/// that is longer than its share is tuned on its start, repeated.
constexpr std::size_t kMostBytesPerLaunch = std::size_t{69} << 20;
/// The first, and the latest others.
constexpr std::uint64_t kLaunchesKept = 3;
constexpr std::size_t kPage = 4096;

using Parameter = Recorder::Parameter;

std::vector<Parameter> parameters_of(const compiler::KernelFacts& facts, std::size_t count) {
  using Kind = compiler::Parameter::Kind;
  if (facts.parameters.size() != count)
    throw LeftAlone("its device's own macros change its parameters");
  std::vector<Parameter> parameters;
  for (const compiler::Parameter& parameter : facts.parameters) {
    if (parameter.kind != Kind::value && parameter.kind != Kind::buffer)
      throw LeftAlone("it has an image, a sampler or a queue as an argument");
    parameters.push_back(
        {parameter.name, ElementType::parse(parameter.element), parameter.kind == Kind::buffer});
  }
  return parameters;
}

/// A type of that many bytes, for a value whose own type is unknown.
ElementType opaque_type(std::size_t bytes) {
  const std::size_t scalar = std::min<std::size_t>(bytes, 8);
  if (!std::has_single_bit(bytes) || bytes > 128)
    throw LeftAlone(fmt::format("it has a struct of {} bytes as an argument", bytes));
  return {ElementType::Kind::unsigned_integer, static_cast<int>(scalar),
          static_cast<int>(bytes / scalar)};
}

Json scalar_entry(const Parameter& parameter, const Argument& argument) {
  const ElementType type = parameter.type ? *parameter.type : opaque_type(argument.size);
  if (argument.value() == nullptr || static_cast<std::int64_t>(argument.size) != type.bytes())
    throw LeftAlone("an argument has another size than its type");
  Json components = Json::array();
  for (int i = 0; i < type.width; ++i) {
    const long double value = decode_scalar(
        &argument.bytes[static_cast<std::size_t>(i) * static_cast<std::size_t>(type.scalar_bytes)],
        type);
    if (!std::isfinite(value)) throw LeftAlone("an argument is infinite or not a number");
    components.push_back(type.is_real() ? Json(static_cast<double>(value))
                         : value < 0    ? Json(static_cast<std::int64_t>(value))
                                        : Json(static_cast<std::uint64_t>(value)));
  }
  return {{"name", parameter.name}, {"type", type.name()}, {"value", components}};
}

Copy copy_of(std::size_t position, const Parameter& parameter, cl_mem buffer) {
  const auto query = driver(buffer).clGetMemObjectInfo;
  if (info<cl_mem_object_type>(query, buffer, cl_mem_info{CL_MEM_TYPE}) != CL_MEM_OBJECT_BUFFER)
    throw LeftAlone("it has an image or a pipe as an argument");
  // Vectors are compared as their scalars, since a buffer need not hold a whole number of them.
  ElementType type = parameter.type.value_or(opaque_type(1));
  type.width = 1;
  const auto bytes = info<std::size_t>(query, buffer, cl_mem_info{CL_MEM_SIZE});
  return {position, buffer, type, bytes / static_cast<std::size_t>(type.scalar_bytes)};
}

/// Short buffers are kept whole, and the long ones share what is left. Returns the bytes kept.
std::size_t share_out(std::vector<Copy>& copies) {
  std::ranges::sort(copies, {}, [](const Copy& c) { return c.elements * c.element_bytes(); });
  std::size_t left = kMostBytesPerLaunch;
  for (std::size_t waiting = copies.size(); Copy & copy : copies) {
    // Three times a power of two, so that repeats keep structs of such lengths in step.
    const std::size_t share = left / waiting-- / (3 * kPage) * (3 * kPage);
    copy.kept = std::min(copy.elements, share / copy.element_bytes());
    left -= copy.kept * copy.element_bytes();
  }
  return kMostBytesPerLaunch - left;
}

/// Sets room aside for all the launches that a site keeps, so that a first is never left without
/// a second.
bool reserve(Tally& tally, std::size_t bytes_per_launch) {
  RunCounters& counters = this_run()->counters;
  const auto needed = static_cast<std::int64_t>(kLaunchesKept * bytes_per_launch);
  const std::int64_t more = needed - static_cast<std::int64_t>(tally.reserved_bytes);
  if (more <= 0) return true;
  if (counters.room.fetch_sub(more) >= more) {
    tally.reserved_bytes += static_cast<std::uint64_t>(more);
    return true;
  }
  counters.room += more;
  if (needed > counters.most_bytes) counters.write_error = ENOSPC;
  return false;
}

/// Everything but the arguments.
Json manifest_for(const LaunchCall& call, const Geometry& geometry, const Build& build,
                  const std::string& name, const std::string& entry) {
  Json size;
  Json stage = {{"entry", entry}};
  Json constraints;
  Json local;
  for (std::size_t d = 0; d < geometry.dimensions(); ++d) {
    const std::string variable{'g', "xyz"[d]};
    size[variable] = geometry.global[d];
    stage["global"].push_back(variable);
    // The arguments are right for this size alone.
    constraints.push_back(fmt::format("{} == {}", variable, geometry.global[d]));
    if (geometry.local[d] != 0) local.push_back(geometry.local[d]);
  }
  const auto required = info<std::array<std::size_t, 3>>(
      driver(call.kernel).clGetKernelWorkGroupInfo, call.kernel, geometry.device,
      cl_kernel_work_group_info{CL_KERNEL_COMPILE_WORK_GROUP_SIZE});
  if (required[0] != 0) {
    stage["local"] = std::vector(required.begin(), required.begin() + call.dimensions);
    local = nullptr;
  }
  return {{"name", name},
          {"captured", true},
          {"code", build.source},
          {"options", build.options},
          {"sizes", Json::array({size})},
          {"constraints", constraints},
          {"reference", {{"local", local}}},
          // The app's results must not change in their last digit either.
          {"tolerance", {{"rel", 0}, {"abs", 0}, {"equal_nan", true}}},
          {"stages", Json::array({stage})}};
}

}  // namespace

Recorder::Recorder(const LaunchCall& call, const Geometry& geometry, const KernelState& kernel,
                   const std::string& name, const compiler::KernelFacts& facts)
    : parameters_(parameters_of(facts, kernel.arguments.size())),
      manifest_(manifest_for(call, geometry, *kernel.build, name, facts.name)),
      folder_(this_run()->folder.capture(name)) {}

std::shared_ptr<Snapshot> Recorder::plan(const KernelState& kernel, Tally& tally) const {
  if (!kernel.arguments_known())
    throw LeftAlone("it uses shared virtual memory, or an argument is not set");
  std::vector<std::size_t> buffers;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    if (parameters_[i].is_buffer) buffers.push_back(i);
  }
  std::vector<std::size_t> firsts(parameters_.size());
  std::iota(firsts.begin(), firsts.end(), 0);
  std::vector<Copy> copies;
  for (auto position = buffers.begin();
       const std::size_t first : first_uses(kernel.arguments, buffers)) {
    if (first == *position)
      copies.push_back(copy_of(first, parameters_[first], kernel.arguments[first].buffer()));
    firsts[*position++] = first;
  }
  if (copies.empty()) throw LeftAlone("it has no buffer");
  const std::size_t bytes = share_out(copies);

  Json manifest = manifest_;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    manifest["stages"][0]["args"].push_back(parameters_[firsts[i]].name);
    const auto copy = std::ranges::find(copies, i, &Copy::position);
    if (!parameters_[i].is_buffer) {
      manifest["args"].push_back(scalar_entry(parameters_[i], kernel.arguments[i]));
    } else if (copy != copies.end()) {
      manifest["args"].push_back(
          {{"name", parameters_[i].name}, {"type", copy->type.name()}, {"count", copy->elements}});
    }
  }
  // Each file may also take up a block for its last bytes.
  const std::size_t overhead = dump_json(manifest).size() + (copies.size() + 1) * 2 * kPage;
  if (!reserve(tally, 2 * bytes + overhead)) return nullptr;
  const std::uint64_t number = tally.recordings++;
  return std::make_shared<Snapshot>(
      std::move(manifest), std::move(copies), folder_ / std::to_string(number),
      number < kLaunchesKept ? "" : folder_ / std::to_string(number + 1 - kLaunchesKept));
}

}  // namespace ndtune::interposer

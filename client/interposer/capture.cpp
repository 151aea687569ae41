#include "client/interposer/capture.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "client/interposer/mapped_file.h"
#include "client/recording/run_folder.h"
#include "tuner/spec/bytes.h"
#include "tuner/spec/npy.h"
#include "tuner/spec/scalar.h"

namespace ndtune::interposer {
namespace {

std::atomic<std::size_t> captured_bytes{0};

struct Parameter {
  std::string name;
  std::optional<ElementType> type;  ///< empty for a typedef or a struct
  bool is_buffer = false;
};

/// Only a program that was built for it is sure to tell its parameters.
std::vector<Parameter> parameters_of(cl_program inspected, const std::string& entry,
                                     std::size_t count) {
  cl_int status = CL_SUCCESS;
  const Held<cl_kernel> kernel(driver(inspected).clCreateKernel(inspected, entry.c_str(), &status));
  require(status, "making a kernel");
  const auto query = driver(inspected).clGetKernelArgInfo;
  std::vector<Parameter> parameters;
  for (cl_uint i = 0; i < count; ++i) {
    const auto text = [&](cl_kernel_arg_info name) {
      return info<std::string>(query, kernel.get(), i, name);
    };
    const std::string type = text(CL_KERNEL_ARG_TYPE_NAME);
    const bool pointer = type.ends_with('*');
    const auto space = info<cl_kernel_arg_address_qualifier>(
        query, kernel.get(), i, cl_kernel_arg_info{CL_KERNEL_ARG_ADDRESS_QUALIFIER});
    if (type == "sampler_t" || type == "queue_t" || type.starts_with("image") ||
        space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
      throw LeftAlone("it has an image, a sampler or a queue as an argument");
    }
    parameters.push_back({text(CL_KERNEL_ARG_NAME),
                          ElementType::parse(trim(type.substr(0, type.size() - (pointer ? 1 : 0)))),
                          space != CL_KERNEL_ARG_ADDRESS_PRIVATE});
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

struct Copy {
  std::size_t position;
  cl_mem buffer;
  ElementType type;
  std::size_t elements;
  std::size_t kept = elements;

  [[nodiscard]] std::size_t element_bytes() const { return static_cast<std::size_t>(type.bytes()); }
  [[nodiscard]] std::string file() const { return fmt::format("{}.npy", position); }
};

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

/// Short buffers are kept whole, and the long ones share what is left.
void share_out(std::vector<Copy>& copies) {
  constexpr std::size_t kPage = 4096;
  std::ranges::sort(copies, {}, [](const Copy& c) { return c.elements * c.element_bytes(); });
  std::size_t left = kMostBytesPerCapture;
  for (std::size_t waiting = copies.size(); Copy & copy : copies) {
    // Three times a power of two, so that repeats keep structs of such lengths in step.
    const std::size_t share = left / waiting-- / (3 * kPage) * (3 * kPage);
    copy.kept = std::min(copy.elements, share / copy.element_bytes());
    left -= copy.kept * copy.element_bytes();
  }
  captured_bytes += kMostBytesPerCapture - left;
  if (captured_bytes > kMostBytesPerProcess)
    throw LeftAlone("this run has recorded all that it may; the next run will record it");
}

void enqueue_reads(const LaunchCall& call, const std::vector<Copy>& copies,
                   const std::filesystem::path& folder) {
  const cl_icd_dispatch& calls = driver(call.queue);
  // Barriers keep the order in an out-of-order queue too.
  const auto barrier = [&](cl_uint count, const cl_event* list) {
    require(calls.clEnqueueBarrierWithWaitList(call.queue, count, list, nullptr), "a barrier");
  };
  const auto read = [&](cl_mem buffer, std::span<char> into) {
    require(calls.clEnqueueReadBuffer(call.queue, buffer, CL_FALSE, 0, into.size(), into.data(), 0,
                                      nullptr, nullptr),
            "reading its buffers");
  };
  const auto new_buffer = [&](cl_mem_flags flags, std::size_t bytes, void* contents) {
    auto* const context = info<cl_context>(calls.clGetCommandQueueInfo, call.queue,
                                           cl_command_queue_info{CL_QUEUE_CONTEXT});
    cl_int status = CL_SUCCESS;
    cl_mem buffer = calls.clCreateBuffer(context, flags, bytes, contents, &status);
    require(status, "making a buffer");
    return buffer;
  };
  barrier(call.wait_count, call.wait_list);
  for (const Copy& copy : copies) {
    const std::string header = npy_header(copy.type, copy.kept);
    const std::span<char> file =
        map_new_file(folder / copy.file(), header.size() + copy.kept * copy.element_bytes());
    std::ranges::copy(header, file.begin());
    const std::span<char> data = file.subspan(header.size());
    const auto flags =
        info<cl_mem_flags>(calls.clGetMemObjectInfo, copy.buffer, cl_mem_info{CL_MEM_FLAGS});
    if ((flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)) == 0) {
      read(copy.buffer, data);
      continue;
    }
    const Held<cl_mem> readable(new_buffer(CL_MEM_READ_WRITE, data.size(), nullptr));
    require(calls.clEnqueueCopyBuffer(call.queue, copy.buffer, readable.get(), 0, 0, data.size(), 0,
                                      nullptr, nullptr),
            "copying its buffers");
    barrier(0, nullptr);
    read(readable.get(), data);
  }
  barrier(0, nullptr);

  char one = 1;
  const Held<cl_mem> flag(new_buffer(CL_MEM_COPY_HOST_PTR, 1, &one));
  read(flag.get(), map_new_file(folder / kCompleteFile, 1));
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

void capture(const LaunchCall& call, const Geometry& geometry, const KernelState& kernel,
             const std::string& name, const std::filesystem::path& folder) {
  Build& build = *kernel.build;
  const auto entry = info<std::string>(driver(call.kernel).clGetKernelInfo, call.kernel,
                                       cl_kernel_info{CL_KERNEL_FUNCTION_NAME});
  const std::vector<Parameter> parameters = parameters_of(
      build.beside(geometry.device, build.source, build.options + " -cl-kernel-arg-info"), entry,
      kernel.arguments.size());

  std::vector<std::size_t> buffers;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].is_buffer) buffers.push_back(i);
  }
  std::vector<std::size_t> firsts(parameters.size());
  std::iota(firsts.begin(), firsts.end(), 0);
  std::vector<Copy> copies;
  for (auto position = buffers.begin();
       const std::size_t first : first_uses(kernel.arguments, buffers)) {
    if (first == *position)
      copies.push_back(copy_of(first, parameters[first], kernel.arguments[first].buffer()));
    firsts[*position++] = first;
  }
  if (copies.empty()) throw LeftAlone("it has no buffer");
  share_out(copies);

  Json manifest = manifest_for(call, geometry, build, name, entry);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    manifest["stages"][0]["args"].push_back(parameters[firsts[i]].name);
    const auto copy = std::ranges::find(copies, i, &Copy::position);
    if (!parameters[i].is_buffer) {
      manifest["args"].push_back(scalar_entry(parameters[i], kernel.arguments[i]));
    } else if (copy != copies.end()) {
      manifest["args"].push_back({{"name", parameters[i].name},
                                  {"type", copy->type.name()},
                                  {"count", copy->elements},
                                  {"fill", {{"file", copy->file()}, {"repeat", true}}}});
    }
  }
  replace_file(folder / "kernel.json", dump_json(manifest));
  enqueue_reads(call, copies, folder);
}

}  // namespace ndtune::interposer

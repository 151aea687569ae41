// The OpenCL functions that the interposer stands in for. Each does what the driver's does, and
// takes note. An app reaches them as a preloaded library, or as a layer if it opens a loader
// itself.
#include "client/interposer/collector.h"
#include "client/interposer/events.h"
#include "client/interposer/hooked.h"
#include "client/interposer/launching.h"
#include "client/interposer/run.h"
// After driver.h, which sets the version.
#include <CL/cl_layer.h>

#include <cstring>

namespace {

using namespace ndtune::interposer;

// Never destroyed, since the app may call while it exits.
Registry<ProgramState>& programs() {
  static auto& registry = *new Registry<ProgramState>;
  return registry;
}

Registry<KernelState>& kernels() {
  static auto& registry = *new Registry<KernelState>;
  return registry;
}

/// What cannot be noted is not known, and so is left alone.
template <typename Work>
void note(Work work) noexcept {
  try {
    if (this_run() != nullptr) work();
  } catch (const std::exception&) {
    // See above.
  }
}

std::nullptr_t refuse(cl_int* status, cl_int why) {
  if (status != nullptr) *status = why;
  return nullptr;
}

void note_kernel(cl_program program, cl_kernel kernel) {
  note([&] {
    auto state = std::make_shared<KernelState>();
    if (const auto known = programs().find(program)) state->build = known->build;
    state->arguments.resize(
        info<cl_uint>(driver(kernel).clGetKernelInfo, kernel, cl_kernel_info{CL_KERNEL_NUM_ARGS}));
    kernels().add(kernel, std::move(state));
  });
}

/// Runs `work` on a locked kernel that a successful call has changed.
template <typename Work>
cl_int note_change(cl_int status, cl_kernel kernel, Work work) {
  note([&] {
    const auto state = status == CL_SUCCESS ? kernels().find(kernel) : nullptr;
    if (!state) return;
    const std::scoped_lock lock(state->mutex);
    ++state->stamp;
    work(*state);
  });
  return status;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** strings,
                                     const size_t* lengths, cl_int* status) {
  if (context == nullptr) return refuse(status, CL_INVALID_CONTEXT);
  cl_program program =
      driver(context).clCreateProgramWithSource(context, count, strings, lengths, status);
  if (program != nullptr) note([&] { programs().add(program, std::make_shared<ProgramState>()); });
  return program;
}

cl_int clBuildProgram(cl_program program, cl_uint device_count, const cl_device_id* devices,
                      const char* options, void(CL_CALLBACK* notify)(cl_program, void*),
                      void* data) {
  if (program == nullptr) return CL_INVALID_PROGRAM;
  // A second build may be refused, or be for other devices, so then the options are not known.
  note([&] {
    const auto state = programs().find(program);
    if (!state) return;
    auto build = std::make_shared<Build>(program, options);
    if (state->build && state->build->hash != build->hash) {
      build->hash.clear();
      build->problem = "its program was built more than once, with other options";
    }
    state->build = std::move(build);
  });
  return driver(program).clBuildProgram(program, device_count, devices, options, notify, data);
}

cl_int clRetainProgram(cl_program program) {
  if (program == nullptr) return CL_INVALID_PROGRAM;
  note([&] { programs().retain(program); });
  return driver(program).clRetainProgram(program);
}

cl_int clReleaseProgram(cl_program program) {
  if (program == nullptr) return CL_INVALID_PROGRAM;
  note([&] { programs().release(program); });
  return driver(program).clReleaseProgram(program);
}

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
  if (program == nullptr) return refuse(status, CL_INVALID_PROGRAM);
  cl_kernel kernel = driver(program).clCreateKernel(program, name, status);
  if (kernel != nullptr) note_kernel(program, kernel);
  return kernel;
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel* made, cl_uint* count) {
  if (program == nullptr) return CL_INVALID_PROGRAM;
  cl_uint own_count = 0;
  if (count == nullptr) count = &own_count;
  const cl_int status = driver(program).clCreateKernelsInProgram(program, room, made, count);
  for (cl_uint i = 0; status == CL_SUCCESS && made != nullptr && i < *count; ++i)
    note_kernel(program, made[i]);
  return status;
}

cl_kernel clCloneKernel(cl_kernel kernel, cl_int* status) {
  if (kernel == nullptr) return refuse(status, CL_INVALID_KERNEL);
  cl_kernel clone = driver(kernel).clCloneKernel(kernel, status);
  note([&] {
    const auto original = clone != nullptr ? kernels().find(kernel) : nullptr;
    if (!original) return;
    auto state = std::make_shared<KernelState>();
    const std::scoped_lock lock(original->mutex);
    state->build = original->build;
    state->arguments = original->arguments;
    state->stamp = original->stamp;
    state->opaque = original->opaque;
    kernels().add(clone, std::move(state));
  });
  return clone;
}

cl_int clRetainKernel(cl_kernel kernel) {
  if (kernel == nullptr) return CL_INVALID_KERNEL;
  note([&] { kernels().retain(kernel); });
  return driver(kernel).clRetainKernel(kernel);
}

cl_int clReleaseKernel(cl_kernel kernel) {
  if (kernel == nullptr) return CL_INVALID_KERNEL;
  note([&] { kernels().release(kernel); });
  return driver(kernel).clReleaseKernel(kernel);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  if (kernel == nullptr) return CL_INVALID_KERNEL;
  return note_change(
      driver(kernel).clSetKernelArg(kernel, index, size, value), kernel, [&](KernelState& state) {
        Argument& argument = state.arguments.at(index);
        argument.kind = Argument::Kind::unknown;
        if (value != nullptr) argument.bytes.assign(static_cast<const char*>(value), size);
        argument.size = size;
        argument.stamp = state.stamp;
        argument.kind = value != nullptr ? Argument::Kind::value : Argument::Kind::null;
      });
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void* pointer) {
  if (kernel == nullptr) return CL_INVALID_KERNEL;
  return note_change(driver(kernel).clSetKernelArgSVMPointer(kernel, index, pointer), kernel,
                     [&](KernelState& state) { state.arguments.at(index) = {}; });
}

cl_int clSetKernelExecInfo(cl_kernel kernel, cl_kernel_exec_info name, size_t size,
                           const void* value) {
  if (kernel == nullptr) return CL_INVALID_KERNEL;
  return note_change(driver(kernel).clSetKernelExecInfo(kernel, name, size, value), kernel,
                     [](KernelState& state) { state.opaque = true; });
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  if (queue == nullptr) return CL_INVALID_COMMAND_QUEUE;
  const LaunchCall call{queue, kernel,     dimensions, offset, global,
                        local, wait_count, wait_list,  event};
  const auto state = kernels().find(kernel);
  return state ? launch(call, *state) : call.send();
}

cl_event clCreateUserEvent(cl_context context, cl_int* status) {
  if (context == nullptr) return refuse(status, CL_INVALID_CONTEXT);
  cl_event event = driver(context).clCreateUserEvent(context, status);
  if (event != nullptr) count_user_events(1);
  return event;
}

cl_int clSetUserEventStatus(cl_event event, cl_int outcome) {
  if (event == nullptr) return CL_INVALID_EVENT;
  const cl_int status = driver(event).clSetUserEventStatus(event, outcome);
  if (status == CL_SUCCESS && outcome == CL_COMPLETE) count_user_events(-1);
  return status;
}

cl_int clRetainEvent(cl_event event) {
  if (event == nullptr) return CL_INVALID_EVENT;
  stand_ins().retain(event);
  return driver(event).clRetainEvent(event);
}

cl_int clReleaseEvent(cl_event event) {
  if (event == nullptr) return CL_INVALID_EVENT;
  stand_ins().release(event);
  return driver(event).clReleaseEvent(event);
}

cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t size, void* value,
                      size_t* written) {
  if (event == nullptr) return CL_INVALID_EVENT;
  return driver(event).clGetEventInfo(name == CL_EVENT_COMMAND_TYPE ? meant_by(event) : event, name,
                                      size, value, written);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t size, void* value,
                               size_t* written) {
  if (event == nullptr) return CL_INVALID_EVENT;
  return driver(event).clGetEventProfilingInfo(meant_by(event), name, size, value, written);
}

extern "C" cl_int clGetLayerInfo(cl_layer_info name, size_t size, void* value, size_t* written) {
  constexpr cl_layer_api_version kVersion = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION || (value != nullptr && size < sizeof kVersion))
    return CL_INVALID_VALUE;
  if (value != nullptr) std::memcpy(value, &kVersion, sizeof kVersion);
  if (written != nullptr) *written = sizeof kVersion;
  return CL_SUCCESS;
}

/// A loader passes over the entries that are null.
extern "C" cl_int clInitLayer(cl_uint /*count*/, const cl_icd_dispatch* /*next*/,
                              cl_uint* own_count, const cl_icd_dispatch** own) {
  static const cl_icd_dispatch table = [] {
    cl_icd_dispatch hooks{};
#define NDTUNE_SET(name) hooks.name = name;
    NDTUNE_EACH_HOOK(NDTUNE_SET)
#undef NDTUNE_SET
    return hooks;
  }();
  note_loader();
  *own_count = sizeof table / sizeof(void*);
  *own = &table;
  return CL_SUCCESS;
}

/// The Khronos loader calls only this one. No property is defined for it.
extern "C" cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch* next,
                                            cl_uint* own_count, const cl_icd_dispatch** own,
                                            const cl_properties* /*properties*/) {
  return clInitLayer(count, next, own_count, own);
}

/// The Khronos loader calls this before it unloads the drivers.
extern "C" cl_int clDeinitLayer() {
  stop_collecting();
  return CL_SUCCESS;
}

#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

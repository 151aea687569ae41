// Preloaded, this makes the real driver play another part:
//   SHIM_GPU          its devices claim to be GPUs
//   SHIM_DRIVER_FILE  the driver's version is this file's first word
//   SHIM_REFUSE       launches with this local size along x are refused
//   SHIM_KERNEL_LIMIT    built kernels allow groups of this many items
//   SHIM_LARGEST_BUFFER  no buffer may have more bytes
//   SHIM_TIMER        `dead` stamps every command alike, and `noisy` at random

#include <CL/cl_icd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>
#include <random>
#include <string>

namespace {

cl_icd_dispatch& driver(void* object) { return **static_cast<cl_icd_dispatch**>(object); }

cl_int give(const void* data, size_t size, void* value, size_t* size_out) {
  if (value != nullptr) std::memcpy(value, data, size);
  if (size_out != nullptr) *size_out = size;
  return CL_SUCCESS;
}

bool is_refused(const size_t* local) {
  const char* refused = secure_getenv("SHIM_REFUSE");
  return refused != nullptr && local != nullptr && std::to_string(local[0]) == refused;
}

/// In the driver's own table, which is where the interposer calls it.
void refuse_in_driver(cl_device_id device) {
  auto& entry = driver(device).clEnqueueNDRangeKernel;
  static const auto own = entry;
  const auto page = static_cast<std::size_t>(getpagesize());
  mprotect(reinterpret_cast<char*>(&entry) - reinterpret_cast<std::uintptr_t>(&entry) % page, page,
           PROT_READ | PROT_WRITE);
  entry = [](auto queue, auto kernel, auto dimensions, auto offset, auto global, auto local,
             auto... events) {
    return is_refused(local) ? CL_OUT_OF_RESOURCES
                             : own(queue, kernel, dimensions, offset, global, local, events...);
  };
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" __attribute__((visibility("default"))) cl_int clGetDeviceInfo(cl_device_id device,
                                                                         cl_device_info name,
                                                                         size_t room, void* value,
                                                                         size_t* size) {
  static std::once_flag patched;
  std::call_once(patched, refuse_in_driver, device);
  if (name == CL_DEVICE_TYPE && secure_getenv("SHIM_GPU") != nullptr) {
    const cl_device_type type = CL_DEVICE_TYPE_GPU;
    return give(&type, sizeof type, value, size);
  }
  if (const char* bytes = secure_getenv("SHIM_LARGEST_BUFFER");
      name == CL_DEVICE_MAX_MEM_ALLOC_SIZE && bytes != nullptr) {
    const cl_ulong largest = std::stoul(bytes);
    return give(&largest, sizeof largest, value, size);
  }
  if (const char* file = secure_getenv("SHIM_DRIVER_FILE");
      name == CL_DRIVER_VERSION && file != nullptr) {
    std::string version;
    std::ifstream(file) >> version;
    return give(version.c_str(), version.size() + 1, value, size);
  }
  return driver(device).clGetDeviceInfo(device, name, room, value, size);
}

extern "C" __attribute__((visibility("default"))) cl_mem clCreateBuffer(
    cl_context context, cl_mem_flags flags, size_t bytes, void* contents, cl_int* status) {
  const char* largest = secure_getenv("SHIM_LARGEST_BUFFER");
  // Drivers refuse a size of 0 in the same way.
  const bool refused = largest != nullptr && bytes > std::stoul(largest);
  return driver(context).clCreateBuffer(context, flags, refused ? 0 : bytes, contents, status);
}

extern "C" __attribute__((visibility("default"))) cl_int
clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                         size_t room, void* value, size_t* size) {
  if (const char* items = secure_getenv("SHIM_KERNEL_LIMIT");
      name == CL_KERNEL_WORK_GROUP_SIZE && items != nullptr) {
    const size_t limit = std::stoul(items);
    return give(&limit, sizeof limit, value, size);
  }
  return driver(kernel).clGetKernelWorkGroupInfo(kernel, device, name, room, value, size);
}

extern "C" __attribute__((visibility("default"))) cl_int clGetEventProfilingInfo(
    cl_event event, cl_profiling_info name, size_t room, void* value, size_t* size) {
  const char* timer = secure_getenv("SHIM_TIMER");
  if (timer == nullptr)
    return driver(event).clGetEventProfilingInfo(event, name, room, value, size);
  static std::minstd_rand random(1);  // NOLINT(cert-msc51-cpp): tests repeat
  cl_ulong stamp = name - CL_PROFILING_COMMAND_QUEUED;
  if (std::string(timer) == "noisy" && name == CL_PROFILING_COMMAND_END)
    stamp += static_cast<cl_ulong>(std::lognormal_distribution(13.0, 1.5)(random));
  return give(&stamp, sizeof stamp, value, size);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

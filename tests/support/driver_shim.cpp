// Preloaded, this makes the real driver play another part:
//   SHIM_GPU          its devices claim to be GPUs
//   SHIM_DRIVER_FILE  the driver's version is this file's first word
//   SHIM_REFUSE       launches with this local size along x are refused
//   SHIM_DISPATCH     they are refused in the driver's own table, where the interposer calls it

#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

namespace {

template <typename Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

cl_int give(const void* data, size_t size, void* value, size_t* size_out) {
  if (value != nullptr) std::memcpy(value, data, size);
  if (size_out != nullptr) *size_out = size;
  return CL_SUCCESS;
}

bool is_refused(const size_t* local) {
  const char* refused = secure_getenv("SHIM_REFUSE");
  return refused != nullptr && local != nullptr && std::to_string(local[0]) == refused;
}

void refuse_in_driver(cl_device_id device) {
  auto& entry = (*reinterpret_cast<cl_icd_dispatch**>(device))->clEnqueueNDRangeKernel;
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
  if (secure_getenv("SHIM_DISPATCH") != nullptr) refuse_in_driver(device);
  if (name == CL_DEVICE_TYPE && secure_getenv("SHIM_GPU") != nullptr) {
    const cl_device_type type = CL_DEVICE_TYPE_GPU;
    return give(&type, sizeof type, value, size);
  }
  if (const char* file = secure_getenv("SHIM_DRIVER_FILE");
      name == CL_DRIVER_VERSION && file != nullptr) {
    std::string version;
    std::ifstream(file) >> version;
    return give(version.c_str(), version.size() + 1, value, size);
  }
  return real<decltype(clGetDeviceInfo)>("clGetDeviceInfo")(device, name, room, value, size);
}

extern "C" __attribute__((visibility("default"))) cl_int
clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                       const size_t* offset, const size_t* global, const size_t* local,
                       cl_uint waits, const cl_event* wait_list, cl_event* event) {
  if (is_refused(local)) return CL_OUT_OF_RESOURCES;
  return real<decltype(clEnqueueNDRangeKernel)>("clEnqueueNDRangeKernel")(
      queue, kernel, dimensions, offset, global, local, waits, wait_list, event);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// Preloaded, this makes the real driver play another part:
//   SHIM_GPU          its devices claim to be GPUs
//   SHIM_DRIVER_FILE  the driver's version is this file's first word
//   SHIM_REFUSE       launches with this local size along x are refused

#include <CL/cl_icd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>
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
  if (const char* file = secure_getenv("SHIM_DRIVER_FILE");
      name == CL_DRIVER_VERSION && file != nullptr) {
    std::string version;
    std::ifstream(file) >> version;
    return give(version.c_str(), version.size() + 1, value, size);
  }
  return driver(device).clGetDeviceInfo(device, name, room, value, size);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

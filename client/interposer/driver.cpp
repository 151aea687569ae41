// What `identify` calls. The library does not export these.
#include "client/interposer/driver.h"

using ndtune::interposer::driver;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value,
                       size_t* written) {
  return driver(device).clGetDeviceInfo(device, name, size, value, written);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t size, void* value,
                         size_t* written) {
  return driver(platform).clGetPlatformInfo(platform, name, size, value, written);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

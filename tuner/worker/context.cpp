#include "tuner/worker/context.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "tuner/opencl/identify.h"

namespace ndtune::worker {
namespace {

/// A loader skips a driver without a word, so this loads the worker's one driver again to hear why.
std::string why_no_platform() {
  const char* library = secure_getenv("OCL_ICD_FILENAMES");
  if (dlopen(library, RTLD_LAZY) != nullptr)
    return "it found no hardware; see that its kernel module is loaded";
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  return fmt::format("it did not load: {}; install it again, or remove its .icd file", dlerror());
}

std::vector<cl::Device> all_devices(std::vector<std::string>& problems) {
  std::vector<cl::Platform> platforms;
  std::vector<cl::Device> devices;
  try {
    cl::Platform::get(&platforms);
  } catch (const cl::Error&) {
    problems.push_back(why_no_platform());
  }
  for (const cl::Platform& platform : platforms) {
    try {
      std::vector<cl::Device> found;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &found);
      devices.insert(devices.end(), found.begin(), found.end());
    } catch (const cl::Error& error) {
      if (error.err() != CL_DEVICE_NOT_FOUND) problems.push_back(describe(error));
    }
  }
  return devices;
}

/// Names the hardware, so that two drivers for one card, or for the host's cores, share a name.
std::string physical_name(const cl::Device& handle, const Device& device, std::size_t index) {
  if (device.is_cpu()) return "host";
  constexpr cl_device_info kPciBusInfo = 0x410F;  // cl_khr_pci_bus_info
  std::array<cl_uint, 4> pci{};
  if (clGetDeviceInfo(handle(), kPciBusInfo, sizeof pci, pci.data(), nullptr) == CL_SUCCESS) {
    return fmt::format("pci-{:04x}:{:02x}:{:02x}.{}", pci[0], pci[1], pci[2], pci[3]);
  }
  return fmt::format("{}#{}", device.id, index);
}

}  // namespace

std::string describe(const cl::Error& error) {
  return fmt::format("{}: {}", error.what(), status_name(error.err()));
}

Json enumerate(std::vector<std::string>& problems) {
  Json list = Json::array();
  const std::vector<cl::Device> handles = all_devices(problems);
  for (std::size_t i = 0; i < handles.size(); ++i) {
    try {
      const Device device = identify(handles[i]());
      list.push_back({{"device", write_device(device)},
                      {"index", i},
                      {"physical", physical_name(handles[i], device, i)}});
    } catch (const std::runtime_error& error) {
      problems.emplace_back(error.what());
    }
  }
  return list;
}

Context open_device(std::size_t index) {
  std::vector<std::string> problems;
  const std::vector<cl::Device> handles = all_devices(problems);
  if (index >= handles.size()) throw std::runtime_error("the device is no longer there");
  const cl::Device& handle = handles[index];
  const cl::Context context(handle);
  return {handle, identify(handle()), context,
          cl::CommandQueue(context, handle, CL_QUEUE_PROFILING_ENABLE)};
}

}  // namespace ndtune::worker

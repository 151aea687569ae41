#include "tuner/worker/context.h"

#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include "tuner/opencl/identify.h"

namespace ndtune::worker {
namespace {

/// Rusticl loads, but offers only the devices of the Mesa drivers that it is told to.
std::string why_rusticl_is_empty() {
  const char* enabled = secure_getenv("RUSTICL_ENABLE");
  return fmt::format(
      "rusticl offers no device, and RUSTICL_ENABLE is {}; set it to the Mesa driver of your "
      "device, such as radeonsi, iris or llvmpipe, or else remove its .icd file",
      enabled == nullptr || *enabled == '\0' ? "not set" : quote(enabled));
}

/// A loader skips a driver without a word, so this loads the worker's one driver again to hear why.
std::string why_no_platform() {
  const char* library = secure_getenv("OCL_ICD_FILENAMES");
  if (dlopen(library, RTLD_LAZY) == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    return fmt::format("it did not load: {}; install it again, or remove its .icd file", dlerror());
  }
  return lowercase(library).find("rusticl") != std::string::npos
             ? why_rusticl_is_empty()
             : "it found no hardware; see that its kernel module is loaded";
}

/// Plain handles, since the wrapper would retain each with a call that OpenCL 1.1 lacks.
std::vector<cl_device_id> all_devices(std::vector<std::string>& problems) {
  std::vector<cl::Platform> platforms;
  std::vector<cl_device_id> devices;
  try {
    cl::Platform::get(&platforms);
  } catch (const cl::Error&) {
    problems.push_back(why_no_platform());
  }
  for (const cl::Platform& platform : platforms) {
    cl_uint count = 0;
    cl_int status = clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
    std::vector<cl_device_id> found(status == CL_SUCCESS ? count : 0);
    if (!found.empty())
      status = clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, count, found.data(), nullptr);
    if (status != CL_SUCCESS && status != CL_DEVICE_NOT_FOUND) {
      problems.push_back("clGetDeviceIDs: " + status_name(status));
    } else if (!found.empty()) {
      devices.insert(devices.end(), found.begin(), found.end());
    } else if (platform.getInfo<CL_PLATFORM_NAME>() == "rusticl") {
      problems.push_back(why_rusticl_is_empty());
    }
  }
  return devices;
}

/// Domain, bus, device and function.
std::optional<std::array<cl_uint, 4>> pci_address(cl_device_id handle) {
  constexpr cl_device_info kPciBusInfo = 0x410F;  // cl_khr_pci_bus_info
  std::array<cl_uint, 4> pci{};
  if (clGetDeviceInfo(handle, kPciBusInfo, sizeof pci, pci.data(), nullptr) == CL_SUCCESS)
    return pci;
  // Some versions of ROCm have only AMD's own query, which does not give the domain.
  struct {
    cl_uint type;
    std::array<cl_uchar, 17> unused;
    cl_uchar bus, device, function;
  } amd{};
  if (clGetDeviceInfo(handle, CL_DEVICE_TOPOLOGY_AMD, sizeof amd, &amd, nullptr) == CL_SUCCESS &&
      amd.type == CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD) {
    return std::array<cl_uint, 4>{0, amd.bus, amd.device, amd.function};
  }
  return std::nullopt;
}

/// Names the hardware, so that two drivers for one card, or for the host's cores, share a name.
std::string physical_name(cl_device_id handle, const Device& device, std::size_t index) {
  if (device.is_cpu()) return "host";
  if (const auto found = pci_address(handle)) {
    const auto& [domain, bus, slot, function] = *found;
    return fmt::format("pci-{:04x}:{:02x}:{:02x}.{}", domain, bus, slot, function);
  }
  return fmt::format("{}#{}", device.id, index);
}

}  // namespace

std::string describe(const cl::Error& error) {
  return fmt::format("{}: {}", error.what(), status_name(error.err()));
}

protocol::DeviceList enumerate() {
  protocol::DeviceList list;
  const std::vector<cl_device_id> handles = all_devices(list.problems);
  for (std::size_t i = 0; i < handles.size(); ++i) {
    try {
      const Device device = identify(handles[i]);
      list.devices.push_back({device, i, physical_name(handles[i], device, i)});
    } catch (const std::runtime_error& error) {
      list.problems.emplace_back(error.what());
    }
  }
  return list;
}

Context open_device(std::size_t index) {
  std::vector<std::string> problems;
  const std::vector<cl_device_id> handles = all_devices(problems);
  if (index >= handles.size()) throw std::runtime_error("the device is no longer there");
  const cl::Device handle(handles[index]);
  const cl::Context context(handle);
  return {handle, identify(handle()), context,
          cl::CommandQueue(context, handle, CL_QUEUE_PROFILING_ENABLE)};
}

}  // namespace ndtune::worker

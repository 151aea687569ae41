#include "tuner/opencl/identify.h"

#include <CL/cl_ext.h>
#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace ndtune {
namespace {

void require(cl_int status) {
  if (status != CL_SUCCESS) {
    throw std::runtime_error("the driver does not describe the device: " + status_name(status));
  }
}

template <typename T>
T value_of(cl_device_id device, cl_device_info name) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers, passed by value
  require(clGetDeviceInfo(device, name, sizeof value, static_cast<void*>(&value), nullptr));
  return value;
}

/// For a query that only some drivers answer.
template <typename T>
T value_or_zero(cl_device_id device, cl_device_info name) {
  T value{};
  return clGetDeviceInfo(device, name, sizeof value, &value, nullptr) == CL_SUCCESS ? value : T{};
}

template <typename T>
std::int64_t number_of(cl_device_id device, cl_device_info name) {
  return static_cast<std::int64_t>(
      std::min<std::uint64_t>(value_of<T>(device, name), INT64_MAX / 256));
}

template <typename Query, typename Handle>
std::string text_of(Query query, Handle handle, cl_uint name) {
  std::size_t size = 0;
  require(query(handle, name, 0, nullptr, &size));
  std::string text(size + 1, '\0');
  require(query(handle, name, size, text.data(), nullptr));
  return std::string(trim(text.substr(0, text.find('\0'))));
}

const char* type_name(cl_device_type type) {
  // Simulators claim every type; they run on the host.
  if ((type & CL_DEVICE_TYPE_CPU) != 0) return "cpu";
  return (type & CL_DEVICE_TYPE_GPU) != 0 ? "gpu" : "accelerator";
}

/// The driver says "OpenCL 1.2", and then what it likes.
std::string opencl_version(cl_device_id device) {
  const std::string text = text_of(clGetDeviceInfo, device, CL_DEVICE_VERSION);
  const std::vector<std::string_view> words = split(text, ' ');
  return std::string(words.size() > 1 ? words[1] : "");
}

/// ROCm names only the chip's instruction set, and gives the group size that it prefers as the
/// largest.
void add_amd_attributes(cl_device_id device, Device& described) {
  const auto board = value_or_zero<std::array<char, 256>>(device, CL_DEVICE_BOARD_NAME_AMD);
  described.board = trim(std::string_view(board.begin(), std::ranges::find(board, '\0')));
  // Boards that the host's list of names lacks are all "AMD Radeon Graphics".
  if (const auto chip = value_or_zero<cl_uint>(device, CL_DEVICE_PCIE_ID_AMD); chip != 0)
    described.board += fmt::format("{}[{:04x}]", described.board.empty() ? "" : " ", chip);
  const auto largest = value_or_zero<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD);
  described.limits.group_size =
      std::max(described.limits.group_size, static_cast<std::int64_t>(largest));
}

}  // namespace

Device identify(cl_device_id device) {
  std::array<std::size_t, 16> lengths{};
  require(clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof lengths, lengths.data(),
                          nullptr));
  Device result{
      .id = {},
      .vendor = text_of(clGetDeviceInfo, device, CL_DEVICE_VENDOR),
      .name = text_of(clGetDeviceInfo, device, CL_DEVICE_NAME),
      .platform = text_of(clGetPlatformInfo, value_of<cl_platform_id>(device, CL_DEVICE_PLATFORM),
                          CL_PLATFORM_NAME),
      .compute_units = number_of<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
      .type = type_name(value_of<cl_device_type>(device, CL_DEVICE_TYPE)),
      .driver = text_of(clGetDeviceInfo, device, CL_DRIVER_VERSION),
      .limits = {.group_size = number_of<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                 .local_bytes = number_of<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE),
                 .buffer_bytes = number_of<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                 .memory_bytes = number_of<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
                 .address_bits = number_of<cl_uint>(device, CL_DEVICE_ADDRESS_BITS)},
      .opencl = opencl_version(device)};
  for (std::size_t d = 0; d < 3; ++d) {
    result.limits.local_size[d] =
        static_cast<std::int64_t>(std::clamp<std::size_t>(lengths[d], 1, INT32_MAX));
  }
  if (result.name.starts_with("gfx") || result.platform.starts_with("AMD "))
    add_amd_attributes(device, result);
  result.id = device_id(result);
  return result;
}

std::string status_name(cl_int status) {
#define NDTUNE_STATUS(name) \
  case name:                \
    return #name
  switch (status) {
    NDTUNE_STATUS(CL_DEVICE_NOT_AVAILABLE);
    NDTUNE_STATUS(CL_COMPILER_NOT_AVAILABLE);
    NDTUNE_STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    NDTUNE_STATUS(CL_OUT_OF_RESOURCES);
    NDTUNE_STATUS(CL_OUT_OF_HOST_MEMORY);
    NDTUNE_STATUS(CL_BUILD_PROGRAM_FAILURE);
    NDTUNE_STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    NDTUNE_STATUS(CL_INVALID_VALUE);
    NDTUNE_STATUS(CL_INVALID_DEVICE);
    NDTUNE_STATUS(CL_INVALID_CONTEXT);
    NDTUNE_STATUS(CL_INVALID_COMMAND_QUEUE);
    NDTUNE_STATUS(CL_INVALID_MEM_OBJECT);
    NDTUNE_STATUS(CL_INVALID_BUILD_OPTIONS);
    NDTUNE_STATUS(CL_INVALID_KERNEL_NAME);
    NDTUNE_STATUS(CL_INVALID_ARG_INDEX);
    NDTUNE_STATUS(CL_INVALID_ARG_VALUE);
    NDTUNE_STATUS(CL_INVALID_ARG_SIZE);
    NDTUNE_STATUS(CL_INVALID_KERNEL_ARGS);
    NDTUNE_STATUS(CL_INVALID_WORK_GROUP_SIZE);
    NDTUNE_STATUS(CL_INVALID_WORK_ITEM_SIZE);
    NDTUNE_STATUS(CL_INVALID_GLOBAL_WORK_SIZE);
    NDTUNE_STATUS(CL_INVALID_BUFFER_SIZE);
    NDTUNE_STATUS(CL_INVALID_OPERATION);
    default:
      return fmt::format("OpenCL error {}", status);
  }
#undef NDTUNE_STATUS
}

}  // namespace ndtune

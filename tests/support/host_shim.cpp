// Preloaded, this makes the host and its real driver look like others:
//   HOST_NAME        the host's name
//   HOST_NFS         this folder, with all below it, is on NFS
//   HOST_DEVICE      the name of every device
//   HOST_BOARD       every device is this board on ROCm, which gives 256 as the largest group
//   HOST_OPENCL      the version that every device supports, such as 1.1
//   HOST_DEAD_TIMER  all profiling times are zero
//   HOST_RUSTICL     the platform is rusticl, with no device

#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

namespace {

/// Where a query wants its answer.
struct Reply {
  std::size_t room;
  void* value;
  std::size_t* size;

  [[nodiscard]] cl_int bytes(const void* data, std::size_t count) const {
    if (value != nullptr && room < count) return CL_INVALID_VALUE;
    if (value != nullptr) std::memcpy(value, data, count);
    if (size != nullptr) *size = count;
    return CL_SUCCESS;
  }
  [[nodiscard]] cl_int text(const std::string& text) const {
    return bytes(text.c_str(), text.size() + 1);
  }
  template <typename T>
  [[nodiscard]] cl_int of(T data) const {
    return bytes(&data, sizeof data);
  }
};

cl_icd_dispatch& table_of(void* object) { return **static_cast<cl_icd_dispatch**>(object); }

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int gethostname(char* name, std::size_t room) noexcept {
  const char* host = secure_getenv("HOST_NAME");
  std::strncpy(name, host != nullptr ? host : "localhost", room);
  return 0;
}

int statfs(const char* path, struct statfs* system) noexcept {
  const int status = reinterpret_cast<decltype(&statfs)>(dlsym(RTLD_NEXT, "statfs"))(path, system);
  const char* mount = secure_getenv("HOST_NFS");
  if (mount != nullptr && std::string_view(path).starts_with(mount))
    system->f_type = NFS_SUPER_MAGIC;
  return status;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, std::size_t room, void* value,
                       std::size_t* size) {
  const Reply reply{room, value, size};
  if (const char* name = secure_getenv("HOST_DEVICE"); name != nullptr && query == CL_DEVICE_NAME)
    return reply.text(name);
  if (const char* version = secure_getenv("HOST_OPENCL");
      version != nullptr && query == CL_DEVICE_VERSION)
    return reply.text(std::string("OpenCL ") + version + " Mesa");
  if (const char* board = secure_getenv("HOST_BOARD")) {
    constexpr std::array<cl_uchar, 24> kTopology{1, 0, 0, 0, 0, 0, 0, 0, 0, 0,    0, 0,
                                                 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xc3, 0, 1};
    if (query == CL_DEVICE_TYPE) return reply.of<cl_device_type>(CL_DEVICE_TYPE_GPU);
    if (query == CL_DEVICE_BOARD_NAME_AMD) return reply.text(board);
    if (query == CL_DEVICE_TOPOLOGY_AMD) return reply.of(kTopology);
    if (query == CL_DEVICE_MAX_WORK_GROUP_SIZE) return reply.of<std::size_t>(256);
    if (query == CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD) return reply.of<std::size_t>(1024);
  }
  return table_of(device).clGetDeviceInfo(device, query, room, value, size);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info query, std::size_t room,
                               void* value, std::size_t* size) {
  if (secure_getenv("HOST_DEAD_TIMER") != nullptr) return Reply{room, value, size}.of<cl_ulong>(0);
  return table_of(event).clGetEventProfilingInfo(event, query, room, value, size);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info query, std::size_t room,
                         void* value, std::size_t* size) {
  if (secure_getenv("HOST_RUSTICL") != nullptr && query == CL_PLATFORM_NAME)
    return Reply{room, value, size}.text("rusticl");
  return table_of(platform).clGetPlatformInfo(platform, query, room, value, size);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id* devices, cl_uint* count) {
  if (secure_getenv("HOST_RUSTICL") != nullptr) return CL_DEVICE_NOT_FOUND;
  return table_of(platform).clGetDeviceIDs(platform, type, room, devices, count);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop

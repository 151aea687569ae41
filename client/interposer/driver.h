#pragma once

// The interposer stands in for calls of every version of OpenCL.
#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "tuner/opencl/identify.h"

namespace ndtune::interposer {

/// The functions that the hooks stand in for, if the app uses a runtime that was built without ICD
/// support. Otherwise null.
const cl_icd_dispatch* runtime_without_icd();

/// Notes that a loader has taken the interposer as a layer.
void note_loader();

/// The driver's own functions, to which every object of an ICD points. Going by this needs no
/// loader, so it works whichever one the app has brought, and however the app found it.
inline const cl_icd_dispatch& driver(const void* object) {
  static const cl_icd_dispatch* const only = runtime_without_icd();
  return only != nullptr ? *only : **static_cast<const cl_icd_dispatch* const*>(object);
}

struct Release {
  void operator()(cl_program program) const { driver(program).clReleaseProgram(program); }
  void operator()(cl_kernel kernel) const { driver(kernel).clReleaseKernel(kernel); }
  void operator()(cl_event event) const { driver(event).clReleaseEvent(event); }
  void operator()(cl_mem buffer) const { driver(buffer).clReleaseMemObject(buffer); }
  void operator()(cl_command_queue queue) const { driver(queue).clReleaseCommandQueue(queue); }
};

/// One reference to an object that the interposer made for itself.
template <typename Handle>
using Held = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// A launch stays as the app asked for it. The message says why, as in "it has an image argument".
class LeftAlone : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void require(cl_int status, const char* doing) {
  if (status != CL_SUCCESS)
    throw LeftAlone(std::string("the driver failed at ") + doing + ": " + status_name(status));
}

/// One more reference to an event.
inline Held<cl_event> retained(cl_event event) {
  driver(event).clRetainEvent(event);
  return Held<cl_event>(event);
}

/// The answer to a `clGet...Info` call with these leading arguments. Throws LeftAlone.
template <typename T, typename Query, typename... Args>
T info(Query query, Args... args) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    std::size_t size = 0;
    require(query(args..., 0, nullptr, &size), "a query");
    value.resize(size + 1);
    if (size > 0) require(query(args..., size, value.data(), nullptr), "a query");
    value.resize(value.find('\0'));
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers
    require(query(args..., sizeof value, static_cast<void*>(&value), nullptr), "a query");
  }
  return value;
}

}  // namespace ndtune::interposer

#pragma once

#include <CL/cl.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "tuner/opencl/identify.h"

namespace ndtune::client {

template <auto Release>
struct Releaser {
  template <typename Object>
  void operator()(Object* object) const {
    Release(object);
  }
};

/// One reference to an OpenCL object.
template <typename Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

using OwnedDevice = Owned<cl_device_id, clReleaseDevice>;
using OwnedContext = Owned<cl_context, clReleaseContext>;
using OwnedQueue = Owned<cl_command_queue, clReleaseCommandQueue>;
using OwnedProgram = Owned<cl_program, clReleaseProgram>;
using OwnedKernel = Owned<cl_kernel, clReleaseKernel>;
using OwnedBuffer = Owned<cl_mem, clReleaseMemObject>;
using OwnedEvent = Owned<cl_event, clReleaseEvent>;

class DriverError : public std::runtime_error {
 public:
  DriverError(cl_int status, const std::string& doing)
      : std::runtime_error(doing + ": " + status_name(status)), status_(status) {}
  [[nodiscard]] cl_int status() const { return status_; }

 private:
  cl_int status_;
};

inline void require(cl_int status, const char* doing) {
  if (status != CL_SUCCESS) throw DriverError(status, doing);
}

}  // namespace ndtune::client

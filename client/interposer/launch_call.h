#pragma once

#include "client/interposer/driver.h"

namespace ndtune::interposer {

/// The arguments of one `clEnqueueNDRangeKernel`.
struct LaunchCall {
  cl_command_queue queue;
  cl_kernel kernel;
  cl_uint dimensions;
  const std::size_t* offset;
  const std::size_t* global;
  const std::size_t* local;
  cl_uint wait_count;
  const cl_event* wait_list;
  cl_event* event;

  [[nodiscard]] cl_int send() const {
    return driver(queue).clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                                wait_count, wait_list, event);
  }
};

}  // namespace ndtune::interposer

#include "tuner/worker/loader.h"

#include <CL/cl.h>
#include <dlfcn.h>

#include <stdexcept>
#include <tuple>

namespace ndtune::worker {

std::string open_loader() {
  void* loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL);
  Dl_info found{};
  if (loader == nullptr || dladdr(dlsym(loader, "clGetPlatformIDs"), &found) == 0)
    throw std::runtime_error(
        "the OpenCL loader libOpenCL.so.1 is missing or damaged; install ocl-icd-libopencl1");
  return found.dli_fname;
}

}  // namespace ndtune::worker

namespace {

template <std::size_t Index, typename Result, typename... Parameters>
std::tuple_element_t<Index, std::tuple<Parameters...>> parameter(Result (*)(Parameters...));

}  // namespace

// Each function that a worker calls is defined here as a call of the loader's.
// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
#define TYPE(name, i) decltype(parameter<i>(name))
#define DECLARE1(name) TYPE(name, 0) a
#define DECLARE2(name) DECLARE1(name), TYPE(name, 1) b
#define DECLARE3(name) DECLARE2(name), TYPE(name, 2) c
#define DECLARE4(name) DECLARE3(name), TYPE(name, 3) d
#define DECLARE5(name) DECLARE4(name), TYPE(name, 4) e
#define DECLARE6(name) DECLARE5(name), TYPE(name, 5) f
#define DECLARE7(name) DECLARE6(name), TYPE(name, 6) g
#define DECLARE9(name) DECLARE7(name), TYPE(name, 7) h, TYPE(name, 8) i
#define PASS1 a
#define PASS2 PASS1, b
#define PASS3 PASS2, c
#define PASS4 PASS3, d
#define PASS5 PASS4, e
#define PASS6 PASS5, f
#define PASS7 PASS6, g
#define PASS9 PASS7, h, i
#define FORWARD(name, count)                                                                 \
  __attribute__((visibility("hidden"))) auto name(DECLARE##count(name))                      \
      -> decltype(name(PASS##count)) {                                                       \
    static const auto function = reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name)); \
    return function(PASS##count);                                                            \
  }

FORWARD(clBuildProgram, 6)
FORWARD(clCreateBuffer, 5)
FORWARD(clCreateCommandQueue, 4)
FORWARD(clCreateContext, 6)
FORWARD(clCreateKernel, 3)
FORWARD(clCreateProgramWithBinary, 7)
FORWARD(clCreateProgramWithSource, 5)
FORWARD(clCreateSubBuffer, 5)
FORWARD(clEnqueueCopyBuffer, 9)
FORWARD(clEnqueueFillBuffer, 9)
FORWARD(clEnqueueNDRangeKernel, 9)
FORWARD(clEnqueueReadBuffer, 9)
FORWARD(clEnqueueWriteBuffer, 9)
FORWARD(clFinish, 1)
FORWARD(clFlush, 1)
FORWARD(clGetDeviceIDs, 5)
FORWARD(clGetDeviceInfo, 5)
FORWARD(clGetEventInfo, 5)
FORWARD(clGetEventProfilingInfo, 5)
FORWARD(clGetKernelArgInfo, 6)
FORWARD(clGetKernelInfo, 5)
FORWARD(clGetKernelWorkGroupInfo, 6)
FORWARD(clGetMemObjectInfo, 5)
FORWARD(clGetPlatformIDs, 3)
FORWARD(clGetPlatformInfo, 5)
FORWARD(clGetProgramBuildInfo, 6)
FORWARD(clGetProgramInfo, 5)
FORWARD(clReleaseCommandQueue, 1)
FORWARD(clReleaseContext, 1)
FORWARD(clReleaseDevice, 1)
FORWARD(clReleaseEvent, 1)
FORWARD(clReleaseKernel, 1)
FORWARD(clReleaseMemObject, 1)
FORWARD(clReleaseProgram, 1)
FORWARD(clRetainCommandQueue, 1)
FORWARD(clRetainContext, 1)
FORWARD(clRetainDevice, 1)
FORWARD(clRetainEvent, 1)
FORWARD(clRetainKernel, 1)
FORWARD(clRetainMemObject, 1)
FORWARD(clRetainProgram, 1)
FORWARD(clSetKernelArg, 4)
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)

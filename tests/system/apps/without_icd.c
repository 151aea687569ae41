// With RUNTIME defined, an OpenCL runtime whose objects have no dispatch table. Otherwise its app.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

#ifdef RUNTIME

static long object;

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  if (room > 0) platforms[0] = (cl_platform_id)&object;
  if (count != NULL) *count = 1;
  return CL_SUCCESS;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void* value,
                         size_t* size) {
  static const char kExtensions[] = "cl_khr_fp64";
  if (value != NULL) memcpy(value, kExtensions, sizeof kExtensions);
  if (size != NULL) *size = sizeof kExtensions;
  return CL_SUCCESS;
}

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
  printf("made %s\n", name);
  return (cl_kernel)&object;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  printf("launched %zu\n", global[0]);
  return CL_SUCCESS;
}

#else

int main(void) {
  long object = 0;
  const size_t global = 64;
  cl_kernel kernel = clCreateKernel((cl_program)&object, "k", NULL);
  return clEnqueueNDRangeKernel((cl_command_queue)&object, kernel, 1, NULL, &global, NULL, 0, NULL,
                                NULL);
}

#endif

/* The examples run on a GPU if there is one, and otherwise on any device. */
#ifndef FIRST_DEVICE_H
#define FIRST_DEVICE_H

/* NOLINTBEGIN(modernize-*): this is C */
#include <CL/cl.h>

static inline cl_device_id first_device(void) {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  cl_device_id device = NULL;
  clGetPlatformIDs(16, platforms, &count);
  for (cl_uint i = 0; i < 2 * count && device == NULL; ++i) {
    const cl_device_type type = i < count ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_ALL;
    clGetDeviceIDs(platforms[i % count], type, 1, &device, NULL);
  }
  return device;
}
/* NOLINTEND(modernize-*) */

#endif

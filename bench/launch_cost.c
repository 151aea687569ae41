/* Prints the microseconds that the host spends in one clEnqueueNDRangeKernel of an empty launch,
 * without and with an event: the least of many short batches, which the queue has room for. */
#include <stdio.h>
#include <time.h>

#include "examples/first_device.h"

enum { BATCHES = 1000, BATCH = 32 };

static double now_us(void) {
  struct timespec now;
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

int main(void) {
  const char* source = "__kernel void empty(__global int* a) { a[get_local_id(0)] = 1; }";
  cl_device_id device = first_device();
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 1, &device, "", NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "empty", NULL);
  cl_mem buffer = clCreateBuffer(context, 0, sizeof(cl_int), NULL, NULL);
  const size_t one = 1;
  cl_int status = CL_SUCCESS;

  for (int with_event = 0; with_event < 2; ++with_event) {
    double least = 1e9;
    for (int batch = 0; batch < BATCHES; ++batch) {
      cl_event events[BATCH];
      const double start = now_us();
      for (int i = 0; i < BATCH; ++i) {
        status |= clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void*)&buffer);
        status |= clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL,
                                         with_event ? &events[i] : NULL);
      }
      const double each = (now_us() - start) / BATCH;
      least = each < least ? each : least;
      clFinish(queue);
      for (int i = 0; with_event && i < BATCH; ++i) clReleaseEvent(events[i]);
    }
    printf("%.3f\n", least);
  }
  return status != CL_SUCCESS;
}

/* Run with the path of saxpy.cl. `diff plain.c tuned.c` shows all that ndtune needs. */
#include <stdio.h>

#include "../first_device.h"

enum { N = 1000003 };
static char text[4096];
static float x[N];
static float y[N];

int main(int argc, char** argv) {
  FILE* file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (file == NULL || fread(text, 1, sizeof text - 1, file) == 0 || fclose(file) != 0) return 2;
  const char* source = text;
  for (int i = 0; i < N; ++i) x[i] = y[i] = (float)(i % 100);

  cl_device_id device = first_device();
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 1, &device, "", NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "saxpy", NULL);

  const float a = 2;
  const cl_uint n = N;
  cl_mem x_buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL);
  cl_mem y_buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof y, y, NULL);
  clSetKernelArg(kernel, 0, sizeof a, &a);
  clSetKernelArg(kernel, 1, sizeof(cl_mem), (const void*)&x_buffer);
  clSetKernelArg(kernel, 2, sizeof(cl_mem), (const void*)&y_buffer);
  clSetKernelArg(kernel, 3, sizeof n, &n);

  const size_t *global = (size_t[]){N}, *local = NULL;
  cl_event event = NULL;
  for (int step = 0; step < 10; ++step) {
    if (event != NULL) clReleaseEvent(event);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, global, local, 0, NULL, &event);
  }
  clEnqueueReadBuffer(queue, y_buffer, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL);

  int wrong = 0;
  for (int i = 0; i < N; ++i) wrong += y[i] != 21 * x[i];
  cl_ulong start = 0;
  cl_ulong end = 0;
  clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
  clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
  printf("global %zu, local %zu: %.1f us, %d wrong\n", global[0], local != NULL ? local[0] : 0,
         1e-3 * (double)(end - start), wrong);
  return wrong != 0;
}

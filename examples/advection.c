/* Upstream advection in a periodic box, written with no thought of tuning and without ndtune.
 * Run it twice as `ndtune run -- advection [CELLS_PER_SIDE [STEPS]]`. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "first_device.h"

static const char* source =
    "__kernel void advect(__global const float* q, __global float* next, int n,\n"
    "                     float cx, float cy, float cz) {\n"
    "  const size_t i = get_global_id(0), j = get_global_id(1), k = get_global_id(2);\n"
    "  const size_t west = (i + n - 1) % n, south = (j + n - 1) % n, below = (k + n - 1) % n;\n"
    "  const float here = q[(k * n + j) * n + i];\n"
    "  next[(k * n + j) * n + i] = here - cx * (here - q[(k * n + j) * n + west])\n"
    "                                   - cy * (here - q[(k * n + south) * n + i])\n"
    "                                   - cz * (here - q[(below * n + j) * n + i]);\n"
    "}\n";

int main(int argc, char** argv) {
  const int n = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 128;
  const long steps = argc > 2 ? strtol(argv[2], NULL, 10) : 1000;
  if (n < 1 || n > 1024) return 2;
  const size_t global[3] = {(size_t)n, (size_t)n, (size_t)n};
  const size_t cells = global[0] * global[1] * global[2];
  float* q = malloc(cells * sizeof(float));
  if (q == NULL) return 1;
  for (size_t i = 0; i < cells; ++i) q[i] = (float)(i % 1009) / 1009;

  cl_device_id device = first_device();
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 1, &device, "", NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "advect", NULL);
  cl_mem fields[2] = {clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, cells * sizeof(float), q, NULL),
                      clCreateBuffer(context, 0, cells * sizeof(float), NULL, NULL)};
  const float courant[3] = {0.3F, 0.2F, 0.1F};
  clSetKernelArg(kernel, 2, sizeof n, &n);
  for (cl_uint d = 0; d < 3; ++d) clSetKernelArg(kernel, 3 + d, sizeof(float), &courant[d]);

  cl_int status = CL_SUCCESS;
  for (long step = 0; step < steps && status == CL_SUCCESS; ++step) {
    clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void*)&fields[step % 2]);
    clSetKernelArg(kernel, 1, sizeof(cl_mem), (const void*)&fields[1 - step % 2]);
    status = clEnqueueNDRangeKernel(queue, kernel, 3, NULL, global, NULL, 0, NULL, NULL);
  }
  status |= clEnqueueReadBuffer(queue, fields[steps % 2], CL_TRUE, 0, cells * sizeof(float), q, 0,
                                NULL, NULL);

  uint32_t checksum = 0;
  for (size_t i = 0; i < cells; ++i) {
    const union {
      float value;
      uint32_t bits;
    } cell = {q[i]};
    checksum += cell.bits * (uint32_t)(2 * i + 1);
  }
  free(q);
  printf("checksum %08x after %ld steps\n", checksum, steps);
  return status != CL_SUCCESS;
}

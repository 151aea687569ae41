#pragma once

/// Applies `F` to each OpenCL function that hooks.cpp defines. exports.map names them too.
#define NDTUNE_EACH_HOOK(F)    \
  F(clBuildProgram)            \
  F(clCloneKernel)             \
  F(clCreateKernel)            \
  F(clCreateKernelsInProgram)  \
  F(clCreateProgramWithSource) \
  F(clCreateUserEvent)         \
  F(clEnqueueNDRangeKernel)    \
  F(clGetEventInfo)            \
  F(clGetEventProfilingInfo)   \
  F(clReleaseEvent)            \
  F(clReleaseKernel)           \
  F(clReleaseProgram)          \
  F(clRetainEvent)             \
  F(clRetainKernel)            \
  F(clRetainProgram)           \
  F(clSetKernelArg) F(clSetKernelArgSVMPointer) F(clSetKernelExecInfo) F(clSetUserEventStatus)

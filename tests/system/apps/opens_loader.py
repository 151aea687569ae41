"""An app that looks its OpenCL functions up in the loader, where no preloaded library is asked."""

from ctypes import CDLL, byref, c_char_p, c_size_t, c_void_p

loader = CDLL("libOpenCL.so.1")


def call(name, *arguments):
    function = getattr(loader, name)
    function.restype = c_void_p
    return c_void_p(function(*arguments))


platform, device = c_void_p(), c_void_p()
call("clGetPlatformIDs", 1, byref(platform), None)
call("clGetDeviceIDs", platform, c_size_t(0xFFFFFFFF), 1, byref(device), None)
context = call("clCreateContext", None, 1, byref(device), None, None, None)
queue = call("clCreateCommandQueue", context, device, c_size_t(0), None)
source = c_char_p(
    b"kernel void looked_up(global int* a) { a[get_global_id(0)] = get_group_id(0); }"
)
program = call("clCreateProgramWithSource", context, 1, byref(source), None, None)
call("clBuildProgram", program, 0, None, None, None, None)
kernel = call("clCreateKernel", program, b"looked_up", None)
data = call("clCreateBuffer", context, c_size_t(1), c_size_t(256), None, None)
call("clSetKernelArg", kernel, 0, c_size_t(8), byref(data))
for _ in range(3):
    call("clEnqueueNDRangeKernel", queue, kernel, 1, None, byref(c_size_t(64)), None, 0, None, None)
call("clFinish", queue)

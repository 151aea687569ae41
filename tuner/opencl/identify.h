#pragma once

#include <CL/cl.h>

#include <string>

#include "tuner/model/device.h"

namespace ndtune {

/// The model, driver and limits of a device. Workers and the client library share this, so both
/// arrive at the same id. Throws std::runtime_error if the driver does not answer.
Device identify(cl_device_id device);

/// The name of an OpenCL status code, such as CL_OUT_OF_RESOURCES.
std::string status_name(cl_int status);

}  // namespace ndtune

#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <stdexcept>
#include <string>

#include "tuner/executor/protocol/messages.h"
#include "tuner/model/device.h"

namespace ndtune::worker {

/// Ends a trial with an outcome other than ok.
class TrialFailure : public std::runtime_error {
 public:
  TrialFailure(Outcome outcome, const std::string& detail, Cause cause = Cause::unknown,
               bool tainted = false)
      : std::runtime_error(detail), outcome_(outcome), cause_(cause), tainted_(tainted) {}
  explicit TrialFailure(const Verdict& verdict)
      : TrialFailure(verdict.outcome, verdict.detail, verdict.cause, verdict.tainted) {}
  [[nodiscard]] Verdict verdict() const {
    return {.outcome = outcome_, .detail = what(), .tainted = tainted_, .cause = cause_};
  }

 private:
  Outcome outcome_;
  Cause cause_;
  bool tainted_;
};

/// An open device with one in-order, profiling queue.
struct Context {
  cl::Device handle;
  Device device;
  cl::Context context;
  cl::CommandQueue queue;
};

/// Every usable device of the drivers that this process loads.
/// A platform or device that does not answer is listed in `problems`, and hides no other.
protocol::DeviceList enumerate();

/// Opens the device with that `index`.
Context open_device(std::size_t index);

/// The call and its status, such as "clFinish: CL_OUT_OF_RESOURCES".
std::string describe(const cl::Error& error);

}  // namespace ndtune::worker

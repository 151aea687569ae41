#include "tests/kernels/host_run.h"

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include "tuner/compiler/package.h"
#include "tuner/model/launch.h"
#include "tuner/model/scalar.h"
#include "tuner/model/settings.h"
#include "tuner/opencl/identify.h"

namespace ndtune::testing {
namespace {

cl::NDRange range_of(const Extent& e) {
  return {static_cast<std::size_t>(e[0]), static_cast<std::size_t>(e[1]),
          static_cast<std::size_t>(e[2])};
}

}  // namespace

HostRun::HostRun(const std::string& kernel, Size size, const std::string& settings)
    : kernel_(load_package(std::filesystem::path(KERNELS_FOLDER) / kernel / "kernel.json").kernel),
      size_(std::move(size)),
      config_(read_config(Field(Json::parse(settings), "the test"), kernel_.manifest)) {}

void HostRun::launch() {
  const cl::Context context(CL_DEVICE_TYPE_CPU);
  const cl::Device device = context.getInfo<CL_CONTEXT_DEVICES>().at(0);
  const Manifest& manifest = kernel_.manifest;
  std::string why;
  const auto plan = plan_launch(manifest, identify(device()).limits, size_, config_, 0, &why);
  if (!plan) throw std::runtime_error(why);
  const auto bytes = [&](std::size_t i) {
    return static_cast<std::size_t>(plan->counts[i] * named(manifest.args[i]).type.bytes());
  };

  std::map<std::size_t, cl::Buffer> buffers;
  for (std::size_t i = 0; i < manifest.args.size(); ++i) {
    if (!std::holds_alternative<BufferArg>(manifest.args[i])) continue;
    std::string& content = contents_[name_of(manifest.args[i])];
    content.resize(bytes(i), '\xFF');
    buffers[i] = cl::Buffer(context, CL_MEM_COPY_HOST_PTR, content.size(), content.data());
  }
  const cl::CommandQueue queue(context, device);
  const cl::Program program(context, kernel_.source);
  program.build(build_options(config_, manifest, size_).c_str());
  for (std::size_t s = 0; s < manifest.stages.size(); ++s) {
    cl::Kernel kernel(program, manifest.stages[s].entry.c_str());
    for (cl_uint position = 0; const std::size_t i : manifest.stages[s].args) {
      match(
          manifest.args[i], [&](const BufferArg&) { kernel.setArg(position, buffers[i]); },
          [&](const LocalArg&) { kernel.setArg(position, cl::Local(bytes(i))); },
          [&](const ScalarArg& arg) {
            const auto value = encode_scalar(arg, plan->bindings);
            kernel.setArg(position, value.size(), value.data());
          });
      ++position;
    }
    const Launch& launch = plan->launches[s];
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, range_of(launch.global),
                               range_of(*launch.local));
  }
  for (const auto& [i, buffer] : buffers)
    queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes(i),
                            contents_[name_of(manifest.args[i])].data());
}

}  // namespace ndtune::testing

// Rewritten sources against their originals, at random sizes, factors, local sizes and offsets.
// Buffers have their exact size, so that Oclgrind sees any turn that should not have been taken.

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <gtest/gtest.h>

#include <CL/opencl.hpp>
#include <numeric>
#include <random>

#include "tests/support/coarsened.h"
#include "tuner/compiler/package.h"
#include "tuner/model/kernel.h"
#include "tuner/model/launch.h"
#include "tuner/model/settings.h"
#include "tuner/opencl/identify.h"

namespace ndtune::testing {
namespace {

/// Each kernel takes `in`, `out` and the three lengths, and adds to `out`, so that a turn which is
/// taken twice shows as well as one that is left out.
constexpr const char* kSource = R"(
#define ID(d) (get_global_id(d) - get_global_offset(d))
#define GLOBAL __global
#define KERNEL __kernel
#define WHERE place()
#define SIZE get_global_size

size_t place(void);  // get_local_id(0), barrier() and } in a comment
int offsets() { return get_global_offset(0) + 3 * get_global_offset(1) + 5 * get_global_offset(2); }
size_t place(void) { return (ID(2) * SIZE(1) + ID(1)) * SIZE(0) + ID(0); }
static int mixed(GLOBAL const int* in, int weight) {
  int sum = in[WHERE];
  for (uint d = 0; d < get_work_dim(); ++d) sum = sum * weight + get_global_id(d) + 7 * SIZE(d);
  return sum;
}

__kernel void grouped(__global int* in, __global int* out, int nx, int ny, int nz) {
  __local int tile[4];
  tile[get_local_id(0)] = mixed(in, 3);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[WHERE] += tile[get_local_id(0)];
}

KERNEL __attribute__((vec_type_hint(int))) void helpers(GLOBAL const int* in, GLOBAL int* out, int nx,
                                                       int ny, /* depth */ int nz) {
  __constant int weights[2] = {3, 5};
  const int helpers = mixed(in, weights[ID(0) % 2]) + offsets();
  out[WHERE] += helpers;
}

#if 0
kernel void returns(global const int* in, global int* out, int nx, int ny, int nz) { out[ID(0)] = 0; }
#else
kernel void returns(global const int* in, global int* out, int nx, int ny, int nz)
{
  if (ID(0) >= nx || ID(1) >= ny || ID(2) >= nz) return;
  const size_t i = (ID(2) * ny + ID(1)) * nx + ID(0);
  in += i;  // parameters start afresh in each turn
  out += i;
  for (nx = 0; nx < 5; ++nx) {
    if (*in % 7 == nx) return;
#ifdef STEP
    *out += STEP;
#endif
  }
}
#endif

// Where both are one buffer, the second read must see the first write.
__kernel void rereads(__global const int* in, __global int* out, int nx, int ny, int nz) {
  const size_t i = WHERE;
  out[i] += in[i] + 1;
  out[i] += 3 * in[i];
}

#define MIXES(x) x[i] = x[i] * 3 + a[i] + 2 * b[i] + 5 * c[i]
kernel void three(global int* a, global int* b, global int* c) {
  const size_t i = WHERE;
  MIXES(a); MIXES(b); MIXES(c); MIXES(a);
}
kernel void four(global int* a, global int* b, global int* c, global int* d) {
  const size_t i = WHERE;
  MIXES(d); MIXES(a); MIXES(b); MIXES(c); MIXES(d);
}
)";

/// A GPU if there is one, since only its compiler makes much of `restrict`.
cl::Context first_context() {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl::Platform& platform : platforms) {
    cl_device_id gpu = nullptr;
    if (clGetDeviceIDs(platform(), CL_DEVICE_TYPE_GPU, 1, &gpu, nullptr) == CL_SUCCESS)
      return {cl::Device(gpu)};
  }
  return {CL_DEVICE_TYPE_CPU};
}

class Rewritten : public ::testing::Test {
 protected:
  struct Shape {
    Size size;
    Extent offset{};
    bool in_place = false;
  };

  static Kernel kernel_named(const std::string& entry, std::size_t dimensions, bool guarded) {
    Json manifest = Json::parse(R"({
      "options": "-DSTEP=2", "sizes": [{"nx": 1, "ny": 1, "nz": 1}], "global": ["nx", "ny", "nz"],
      "args": [{"name": "out", "type": "int", "count": "nx * ny * nz"}]})");
    while (manifest["global"].size() > dimensions) manifest["global"].erase(dimensions);
    manifest.update({{"name", entry}, {"code", kSource}, {"guarded", guarded}});
    return read_package(Field(manifest, "the test")).kernel;
  }

  std::vector<int> run(const cl::Program& program, const std::string& entry, const Shape& shape,
                       const Launch& launch) {
    std::vector<int> values(
        static_cast<std::size_t>(shape.size[0] * shape.size[1] * shape.size[2]));
    std::iota(values.begin(), values.end(), 11);
    const auto buffer = [&] {
      return cl::Buffer(context, CL_MEM_COPY_HOST_PTR, 4 * values.size(), values.data());
    };
    const cl::Buffer out = buffer();
    const cl::Buffer in = shape.in_place ? out : buffer();
    cl::Kernel kernel(program, entry.c_str());
    kernel.setArg(0, in);
    kernel.setArg(1, out);
    for (cl_uint d = 0; d < 3; ++d) kernel.setArg(2 + d, static_cast<cl_int>(shape.size[d]));
    const auto sizes = [](const Extent& e) { return std::vector<std::size_t>(e.begin(), e.end()); };
    EXPECT_EQ(clEnqueueNDRangeKernel(queue(), kernel(), static_cast<cl_uint>(launch.dimensions),
                                     sizes(shape.offset).data(), sizes(launch.global).data(),
                                     sizes(launch.local.value_or(Extent{1, 1, 1})).data(), 0,
                                     nullptr, nullptr),
              CL_SUCCESS);
    queue.enqueueReadBuffer(out, CL_TRUE, 0, 4 * values.size(), values.data());
    return values;
  }

  cl::Program build(const std::string& text, const std::string& options) {
    cl::Program program(context, text);
    program.build((options + " -Werror").c_str());
    return program;
  }

  std::int64_t draw(std::initializer_list<std::int64_t> values) {
    return *(values.begin() + random() % values.size());
  }

  /// `entry` runs from the source in which `rewritten` was rewritten.
  void expect_same(const std::string& rewritten, const std::string& entry, bool guarded,
                   int cases) {
    const cl::Program original = build(kSource, "-DSTEP=2");
    for (int i = 0; i < cases; ++i) {
      const auto dimensions = static_cast<std::size_t>(1 + i % 3);
      const Kernel kernel = kernel_named(rewritten, dimensions, guarded);
      const compiler::Rewriting rewriting = rewriting_of(kernel);
      ASSERT_EQ(rewriting.refusal, "");
      Shape shape{.size = {1, 1, 1}};
      Config config{{},
                    Extent{1, 1, 1},
                    Variant{.source = source_id(rewriting.code),
                            .contiguous = draw({0, 1}) == 1,
                            .overlap = draw({0, 1, 1}) == 1}};
      for (std::size_t d = 0; d < dimensions; ++d) {
        shape.size[d] = draw({1, 2, 7, 8, 13, 16, 24}) * (dimensions == 1 ? draw({4, 5}) : 1);
        shape.offset[d] = draw({0, 0, 5});
        (*config.local)[d] = draw({1, 2, 3, 4});
        config.variant.items[d] = draw({1, 1, 2, 3, 4});
      }
      SCOPED_TRACE(write_config(config, kernel.manifest).dump() + " at " + Json(shape.size).dump());
      const Launch plain{dimensions, {shape.size[0], shape.size[1], shape.size[2]}, std::nullopt};
      const auto plan = plan_launch(kernel.manifest, identify(device()).limits, shape.size, config);
      ASSERT_TRUE(plan);
      const cl::Program variant =
          build(rewriting.code, build_options(config, kernel.manifest, shape.size));
      for (const bool in_place : {false, true}) {
        shape.in_place = in_place;
        ASSERT_EQ(run(variant, entry, shape, entry == rewritten ? plan->launches.front() : plain),
                  run(original, entry, shape, plain));
      }
    }
  }

  cl::Context context = first_context();
  cl::Device device = context.getInfo<CL_CONTEXT_DEVICES>().at(0);
  cl::CommandQueue queue{context, device};
  std::mt19937 random{static_cast<std::uint32_t>(::testing::GTEST_FLAG(random_seed))};
};

TEST_F(Rewritten, HelpersAndMacrosSeeTheOriginalIdsAndSizes) {
  expect_same("helpers", "helpers", false, 6);
}
TEST_F(Rewritten, AReturnEndsOneTurn) { expect_same("returns", "returns", true, 6); }
TEST_F(Rewritten, OneBufferMayBeBothInputAndOutput) { expect_same("rereads", "rereads", false, 6); }
TEST_F(Rewritten, AnyOfSeveralBuffersMayBeTheSame) {
  const cl::Program original = build(kSource, "");
  for (const auto& [entry, count] : {std::pair("three", 3U), std::pair("four", 4U)}) {
    const Kernel kernel = kernel_named(entry, 1, false);
    const compiler::Rewriting rewriting = rewriting_of(kernel);
    const Config config{
        {}, Extent{2, 1, 1}, Variant{source_id(rewriting.code), {2, 1, 1}, false, true}};
    const cl::Program variant =
        build(rewriting.code, build_options(config, kernel.manifest, {8, 1, 1}));
    // Two bits of `choice` pick each argument's buffer.
    for (unsigned choice = 0; choice < 1U << (2 * count); choice += count == 3 ? 1 : 5) {
      std::array<std::array<int, 32>, 2> values{};
      for (const std::size_t i : {0U, 1U}) {
        std::iota(values[i].begin(), values[i].end(), 1);
        std::array<cl::Buffer, 4> buffers;
        for (std::size_t b = 0; b < 4; ++b)
          buffers[b] =
              cl::Buffer(context, CL_MEM_COPY_HOST_PTR, std::size_t{32}, &values[i][8 * b]);
        cl::Kernel launched(i == 0 ? original : variant, entry);
        for (cl_uint arg = 0; arg < count; ++arg)
          launched.setArg(arg, buffers[choice >> (2 * arg) & 3]);
        queue.enqueueNDRangeKernel(launched, cl::NullRange, cl::NDRange(8 >> i), cl::NDRange(2));
        for (std::size_t b = 0; b < 4; ++b)
          queue.enqueueReadBuffer(buffers[b], CL_TRUE, 0, 32, &values[i][8 * b]);
      }
      ASSERT_EQ(values[1], values[0]) << entry << " with " << choice;
    }
  }
}

TEST_F(Rewritten, OtherKernelsOfTheFileAreAsTheyWere) {
  expect_same("helpers", "grouped", false, 2);
}

}  // namespace
}  // namespace ndtune::testing

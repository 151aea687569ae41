#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "tuner/base/error.h"
#include "tuner/compiler/package.h"
#include "tuner/model/default_launch.h"
#include "tuner/model/kernel.h"

namespace ndtune::testing {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

inline Device a_gpu(const std::string& name = "Test GPU") {
  Device device{
      .vendor = "Tests",
      .name = name,
      .platform = "Scripted",
      .compute_units = 8,
      .type = "gpu",
      .driver = "1",
      .limits = {
          1024, {1024, 1024, 64}, 48 << 10, std::int64_t{1} << 34, std::int64_t{1} << 36, 64}};
  device.id = device_id(device);
  return device;
}

/// A small manifest with `patch` merged into it.
inline Json a_manifest(const std::string& patch = "{}") {
  Json manifest = Json::parse(R"json({
    "name": "k", "code": "__kernel void k(__global float* out, uint n) { out[0] = WPI; }",
    "sizes": [{"n": 4096}], "params": {"WPI": [1, 2, 4, 8]},
    "global": ["ceil_div(n, WPI)"], "guarded": true,
    "args": [{"name": "out", "type": "float", "count": "n"}, {"name": "n", "type": "uint", "value": "n"}]
  })json");
  manifest.merge_patch(Json::parse(patch));
  return manifest;
}

inline KernelPackage a_package(const std::string& patch = "{}") {
  return read_package(Field(a_manifest(patch), "k.json"));
}

inline Config config(std::int64_t wpi, std::int64_t lx) { return {{wpi}, Extent{lx, 1, 1}}; }

/// The message of the InputError that `work` throws.
template <typename Work>
std::string error_of(Work work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "ndtune-test-XXXXXX";
    path_ = mkdtemp(name.data());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  void write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << content;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace ndtune::testing

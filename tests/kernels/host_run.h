#pragma once

#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "tuner/model/kernel.h"

namespace ndtune::testing {

/// Launches a bundled kernel as an app would, on the first CPU device, with none of the tuner's
/// code. Buffers have their exact size, so that Oclgrind sees any access beyond them.
class HostRun {
 public:
  /// `settings` is a configuration as JSON.
  HostRun(const std::string& kernel, Size size, const std::string& settings);

  template <typename T>
  void set(const std::string& name, const std::vector<T>& values) {
    contents_[name].assign(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  }

  /// Throws if the launch is illegal or fails.
  void launch();

  template <typename T>
  [[nodiscard]] std::vector<T> get(const std::string& name) const {
    const std::string& bytes = contents_.at(name);
    std::vector<T> values(bytes.size() / sizeof(T));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

 private:
  Kernel kernel_;
  Size size_;
  Config config_;
  std::map<std::string, std::string> contents_;
};

}  // namespace ndtune::testing

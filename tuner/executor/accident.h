#pragma once

#include <stdexcept>
#include <string>

namespace ndtune {

/// Something went wrong with the host, such as a killed process or a full disk. It says nothing
/// about the kernel.
class Accident : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An accident that happens this many times in a row is not going away.
inline constexpr int kMostAttempts = 3;

/// Calls `work` again after an Accident. One that keeps happening becomes a std::runtime_error.
template <typename Work>
auto retrying(const Work& work) {
  for (int attempt = 1;; ++attempt) {
    try {
      return work();
    } catch (const Accident& accident) {
      if (attempt == kMostAttempts)
        throw std::runtime_error(std::string("the host is in trouble: ") + accident.what());
    }
  }
}

}  // namespace ndtune

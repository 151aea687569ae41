#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace ndtune {

/// Why a request cannot be met. Each boundary (CLI, HTTP, C API) maps it to its own codes.
enum class Fault : std::uint8_t { invalid, not_found, conflict, too_large, unusable, unauthorized };

/// Something the caller can fix. The message names the cause and the fix.
/// Broken environments throw other `std::exception`s.
class InputError : public std::runtime_error {
 public:
  InputError(Fault fault, const std::string& message)
      : std::runtime_error(message), fault_(fault) {}
  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

template <typename... Args>
[[noreturn]] void fail(Fault fault, fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fault, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  fail(Fault::invalid, format, std::forward<Args>(args)...);
}

}  // namespace ndtune

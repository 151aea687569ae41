// A thin C++17 layer over ndtune.h. Like it, this throws nothing.
#pragma once

#include <ndtune.h>

#include <array>
#include <cstddef>
#include <memory>
#include <type_traits>

namespace ndtune {

/// An argument that the library supplies; see `ndtune_arg`. `bytes` sizes a __local buffer for the
/// app's own launch.
struct Supplied {
  std::size_t bytes = 0;
};

class Client {
 public:
  explicit Client(const ndtune_options& options = {}) noexcept
      : handle_(ndtune_open(&options), ndtune_close) {}

  [[nodiscard]] ndtune_client* get() const noexcept { return handle_.get(); }

  [[nodiscard]] const ndtune_source* own_source(const char* text,
                                                const char* options = nullptr) const noexcept {
    return ndtune_own_source(get(), text, options);
  }

  [[nodiscard]] ndtune_status lookup(const ndtune_query& query,
                                     ndtune_launch& launch) const noexcept {
    return ndtune_lookup(get(), &query, &launch);
  }

  [[nodiscard]] ndtune_status register_kernel(const char* manifest,
                                              const char* folder = nullptr) const noexcept {
    return ndtune_register(get(), manifest, folder);
  }

  /// Each argument is a `cl_mem`, a scalar of the kernel's exact type, or `Supplied`.
  template <typename... Args>
  [[nodiscard]] ndtune_status enqueue(cl_command_queue queue, const ndtune_query& query,
                                      const Args&... args) const noexcept {
    const std::array<ndtune_arg, sizeof...(Args)> list{as_arg(args)...};
    return ndtune_enqueue(get(), queue, &query, list.data(), list.size(), 0, nullptr, nullptr,
                          nullptr);
  }

 private:
  static ndtune_arg as_arg(const Supplied& supplied) noexcept { return {supplied.bytes, nullptr}; }
  template <typename T>
  static ndtune_arg as_arg(const T& value) noexcept {
    static_assert(std::is_trivially_copyable_v<T>, "pass a cl_mem or a plain value");
    return {sizeof(T), static_cast<const void*>(&value)};  // NOLINT(bugprone-sizeof-expression)
  }

  std::unique_ptr<ndtune_client, void (*)(ndtune_client*)> handle_;
};

}  // namespace ndtune

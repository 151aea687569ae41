#include "server/store/packed_result.h"

#include <cstring>

namespace ndtune {
namespace {

// Each of the two walks a result through `visit`, so they cannot disagree on its layout.

struct Packer {
  void raw(void* data, std::size_t size) { bytes.append(static_cast<const char*>(data), size); }
  void whole(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  }
  std::string bytes;
};

struct Unpacker {
  void raw(void* data, std::size_t size) {
    std::memcpy(data, next, size);
    next += size;
  }
  void whole(std::uint64_t& value) {
    value = 0;
    for (int shift = 0, more = 1; more != 0; shift += 7) {
      const auto byte = static_cast<unsigned char>(*next++);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      more = byte >> 7;
    }
  }
  const char* next;
};

template <typename Archive, typename T>
void visit(Archive& archive, T& value) {
  const auto all = [&](auto&... members) { (visit(archive, members), ...); };
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    auto bits = static_cast<std::uint64_t>(value);
    archive.whole(bits);
    value = static_cast<T>(bits);
  } else if constexpr (std::is_same_v<T, double> || std::is_same_v<T, Timestamp>) {
    archive.raw(&value, sizeof value);
  } else if constexpr (std::is_same_v<T, Extent>) {
    all(value[0], value[1], value[2]);
  } else if constexpr (requires { value.has_value(); }) {
    bool present = value.has_value();
    all(present);
    if (present) all(value ? *value : value.emplace());
  } else if constexpr (requires { value.resize(0); }) {
    std::size_t count = value.size();
    all(count);
    value.resize(count);
    if constexpr (std::is_same_v<T, std::string>) {
      archive.raw(value.data(), count);
    } else {
      for (auto& item : value) all(item);
    }
    // The bindings below stop compiling when a member is added.
  } else if constexpr (std::is_same_v<T, Config> || std::is_same_v<T, VariantSearch>) {
    auto& [a, b, c] = value;
    all(a, b, c);
  } else if constexpr (std::is_same_v<T, Variant>) {
    auto& [source, b, c, d] = value;
    all(source);
    if (source != kOwnSource) all(b, c, d);
  } else if constexpr (std::is_same_v<T, Finalist>) {
    auto& [a, b, c, d, e] = value;
    all(a, b, c, d, e);
  } else {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r] = value;
    all(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r);
  }
}

}  // namespace

std::string pack(Result result) {
  Packer packer;
  visit(packer, result);
  return std::move(packer.bytes);
}

Result unpack(const char* bytes) {
  Unpacker unpacker{bytes};
  Result result;
  visit(unpacker, result);
  return result;
}

}  // namespace ndtune

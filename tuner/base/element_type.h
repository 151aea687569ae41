#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ndtune {

/// An OpenCL C scalar or vector type.
struct ElementType {
  /// In NumPy's letters.
  enum class Kind : char { signed_integer = 'i', unsigned_integer = 'u', real = 'f' };

  Kind kind = Kind::real;
  int scalar_bytes = 4;
  int width = 1;

  /// Scalars stored per element: a 3-vector takes the room of 4.
  [[nodiscard]] int lanes() const { return width == 3 ? 4 : width; }
  [[nodiscard]] std::int64_t bytes() const { return std::int64_t{scalar_bytes} * lanes(); }
  [[nodiscard]] bool is_real() const { return kind == Kind::real; }
  /// Whether the scalar type holds `value`. Real types hold any.
  [[nodiscard]] bool holds(std::int64_t value) const;
  [[nodiscard]] std::string name() const;

  static std::optional<ElementType> parse(std::string_view name);
  static std::vector<std::string> scalar_names();
};

}  // namespace ndtune

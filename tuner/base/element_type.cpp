#include "tuner/base/element_type.h"

#include <algorithm>
#include <array>

namespace ndtune {
namespace {

using Kind = ElementType::Kind;

struct Scalar {
  std::string_view name;
  Kind kind;
  int bytes;
};

// clang-format off
constexpr std::array<Scalar, 11> kScalars{{
    {"char", Kind::signed_integer, 1}, {"uchar", Kind::unsigned_integer, 1},
    {"short", Kind::signed_integer, 2}, {"ushort", Kind::unsigned_integer, 2},
    {"int", Kind::signed_integer, 4}, {"uint", Kind::unsigned_integer, 4},
    {"long", Kind::signed_integer, 8}, {"ulong", Kind::unsigned_integer, 8},
    {"half", Kind::real, 2}, {"float", Kind::real, 4}, {"double", Kind::real, 8}}};
// clang-format on

std::string suffix(int width) { return width == 1 ? "" : std::to_string(width); }

}  // namespace

bool ElementType::holds(std::int64_t value) const {
  if (is_real()) return true;
  if (kind == Kind::unsigned_integer) {
    return value >= 0 && (scalar_bytes == 8 || value >> (8 * scalar_bytes) == 0);
  }
  const std::int64_t sign = value >> (8 * scalar_bytes - 1);
  return sign == 0 || sign == -1;
}

std::string ElementType::name() const {
  const auto* scalar = std::ranges::find_if(
      kScalars, [&](const Scalar& s) { return s.kind == kind && s.bytes == scalar_bytes; });
  return std::string(scalar->name) + suffix(width);
}

std::optional<ElementType> ElementType::parse(std::string_view name) {
  constexpr std::string_view kUnsigned = "unsigned ";
  const std::string spelled = name.starts_with(kUnsigned)
                                  ? std::string("u").append(name.substr(kUnsigned.size()))
                                  : std::string(name);
  for (const Scalar& scalar : kScalars) {
    if (!spelled.starts_with(scalar.name)) continue;
    for (const int width : {1, 2, 3, 4, 8, 16}) {
      if (spelled.substr(scalar.name.size()) == suffix(width)) {
        return ElementType{scalar.kind, scalar.bytes, width};
      }
    }
  }
  return std::nullopt;
}

std::vector<std::string> ElementType::scalar_names() {
  std::vector<std::string> names;
  names.reserve(kScalars.size());
  for (const Scalar& scalar : kScalars) names.emplace_back(scalar.name);
  return names;
}

}  // namespace ndtune

#include "tuner/compiler/draft/layout.h"

#include <algorithm>
#include <array>
#include <bit>

namespace ndtune::compiler {

Layout layout_of(const Parameter& parameter) {
  if (const auto type = ElementType::parse(parameter.element)) return {*type};
  const auto& members = parameter.members;
  auto type = members.empty() ? std::nullopt : ElementType::parse(members.front().element);
  if (type &&
      std::ranges::count(members, members.front().element, &Member::element) == std::ssize(members))
    return {*type, parameter.bytes / type->bytes()};
  return {{ElementType::Kind::unsigned_integer, 1, 1},
          std::max<std::int64_t>(parameter.bytes, 1),
          true};
}

std::optional<Json> struct_as_vector(const Parameter& parameter) {
  // 0.5 as a half, a float and a double, by a quarter of its bytes.
  constexpr std::array<std::uint64_t, 3> kHalves{0x3800, 0x3F00'0000, 0x3FE0'0000'0000'0000};
  constexpr std::size_t kLargestVector = 128;
  const auto bytes = static_cast<std::size_t>(parameter.bytes);
  if (!std::has_single_bit(bytes) || bytes > kLargestVector) return std::nullopt;
  const std::size_t word = std::min<std::size_t>(bytes, bytes == kLargestVector ? 8 : 4);
  std::vector<std::uint64_t> words(bytes / word);
  for (const Member& member : parameter.members) {
    const auto type = ElementType::parse(member.element);
    for (std::int64_t i = 0; type && i < member.count * type->lanes(); ++i) {
      const auto length = static_cast<std::size_t>(type->scalar_bytes);
      const std::uint64_t bits = type->is_real() ? kHalves.at(length / 4) : 1;
      for (std::size_t byte = 0; byte < length; ++byte) {
        const std::size_t at =
            static_cast<std::size_t>(member.offset + i * type->scalar_bytes) + byte;
        words.at(at / word) |= (bits >> 8 * byte & 0xFF) << 8 * (at % word);
      }
    }
  }
  const ElementType type{ElementType::Kind::unsigned_integer, static_cast<int>(word),
                         static_cast<int>(words.size())};
  return std::optional<Json>(
      std::in_place, Json{{"type", type.name()},
                          {"value", words.size() == 1 ? Json(words.front()) : Json(words)}});
}

}  // namespace ndtune::compiler

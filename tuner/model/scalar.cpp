#include "tuner/model/scalar.h"

#include <bit>
#include <cstring>

namespace ndtune {

static_assert(std::endian::native == std::endian::little);

double real_value(const Number& number, const Bindings& bindings) {
  const auto* real = std::get_if<double>(&number);
  return real != nullptr
             ? *real
             : static_cast<double>(static_cast<std::int64_t>(integer_bits(number, bindings)));
}

std::uint64_t integer_bits(const Number& number, const Bindings& bindings) {
  if (const auto* expression = std::get_if<Expression>(&number)) {
    return static_cast<std::uint64_t>(expression->evaluate(bindings).value_or(0));
  }
  return std::get<std::uint64_t>(number);
}

std::uint64_t real_bits(double value, ElementType type) {
  if (type.scalar_bytes == 8) return std::bit_cast<std::uint64_t>(value);
  if (type.scalar_bytes == 4) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return std::bit_cast<std::uint16_t>(static_cast<_Float16>(value));
}

std::vector<std::uint8_t> encode_scalar(const ScalarArg& arg, const Bindings& bindings) {
  const auto size = static_cast<std::size_t>(arg.type.scalar_bytes);
  std::vector<std::uint8_t> bytes(static_cast<std::size_t>(arg.type.bytes()));
  for (std::size_t i = 0; i < arg.value.size(); ++i) {
    const std::uint64_t bits = arg.type.is_real()
                                   ? real_bits(real_value(arg.value[i], bindings), arg.type)
                                   : integer_bits(arg.value[i], bindings);
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return bytes;
}

long double decode_scalar(const void* bytes, ElementType type) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, static_cast<std::size_t>(type.scalar_bytes));
  if (type.kind == ElementType::Kind::unsigned_integer) return bits;
  if (type.kind == ElementType::Kind::signed_integer) {
    const int spare = 64 - 8 * type.scalar_bytes;
    return static_cast<std::int64_t>(bits << spare) >> spare;
  }
  if (type.scalar_bytes == 8) return std::bit_cast<double>(bits);
  if (type.scalar_bytes == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return static_cast<float>(std::bit_cast<_Float16>(static_cast<std::uint16_t>(bits)));
}

}  // namespace ndtune

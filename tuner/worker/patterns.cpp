#include "tuner/worker/patterns.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <random>

#include "tuner/base/npy.h"
#include "tuner/model/scalar.h"

namespace ndtune::worker {
namespace {

/// Wide integers stay below this, so that sums and products of two do not overflow.
constexpr std::uint64_t kWideIntegerSpan = 32768;

/// The values that the manifest allows for a buffer that is filled at random.
Pattern allowed_values(const BufferArg& arg, const Bindings& bindings) {
  Pattern pattern{.kind = Pattern::uniform, .span = kWideIntegerSpan, .ends = {0, 1}};
  if (arg.type.scalar_bytes <= 2) {
    pattern.span = arg.type.scalar_bytes == 1 ? 256 : 65536;
    if (arg.type.kind == ElementType::Kind::signed_integer) pattern.low -= pattern.span / 2;
  }
  if (arg.fill.kind != Fill::Kind::range) return pattern;
  const auto& [low, high] = arg.fill.range;
  if (arg.type.is_real()) {
    pattern.ends = {static_cast<float>(real_value(low, bindings)),
                    static_cast<float>(real_value(high, bindings))};
    return pattern;
  }
  if (std::holds_alternative<Expression>(high) &&
      real_value(high, bindings) < real_value(low, bindings)) {
    throw TrialFailure(Outcome::refused, fmt::format("the range that fills {} is empty", arg.name),
                       Cause::uncheckable);
  }
  pattern.low = integer_bits(low, bindings);
  pattern.span = integer_bits(high, bindings) - pattern.low + 1;
  return pattern;
}

/// The values from `first` to `last` eighths of the way through those of `whole`.
Pattern part_of(Pattern whole, unsigned first, unsigned last) {
  const auto [low, high] = whole.ends;
  whole.ends = {low + (high - low) / 8 * static_cast<float>(first),
                low + (high - low) / 8 * static_cast<float>(last)};
  if (const std::uint64_t eighth = whole.span == 0 ? 1ULL << 61 : whole.span / 8; eighth > 0) {
    whole.low += first * eighth;
    whole.span = (last - first) * eighth;
  }
  return whole;
}

std::uint64_t host_bits(const Pattern& pattern, ElementType type, std::uint64_t index,
                        std::uint64_t noise) {
  if (pattern.kind == Pattern::constant) return pattern.low;
  if (pattern.kind == Pattern::sign) return real_bits(noise % 2 == 0 ? 1 : -1, type);
  if (pattern.kind == Pattern::iota)
    return type.is_real() ? real_bits(static_cast<double>(index), type) : index;
  if (!type.is_real()) return pattern.low + (pattern.span == 0 ? noise : noise % pattern.span);
  const double unit = (static_cast<double>(noise >> 41) + 0.5) * 0x1p-23;
  return real_bits(std::lerp(double{pattern.ends[0]}, double{pattern.ends[1]}, unit), type);
}

}  // namespace

Pattern guard_pattern(ElementType type, std::uint32_t index) {
  std::uint64_t bits = 0xA5A5A5A5A5A5A5A5;
  if (type.is_real()) {
    bits = type.scalar_bytes == 8   ? 0x7FF4A5A5A5A5A500
           : type.scalar_bytes == 4 ? 0x7FA5A500
                                    : 0x7D00;
  }
  return {.low = bits ^ index};
}

Pattern plain_pattern(ElementType type) {
  return {.low = type.is_real() ? real_bits(0.731, type) : 1};
}

Pattern data_pattern(const BufferArg& arg, std::uint32_t index, const Bindings& bindings,
                     const DataSet& data) {
  using Kind = DataSet::Kind;
  if (arg.fill.kind == Fill::Kind::zeros) return {};
  if (arg.fill.kind == Fill::Kind::iota) return {.kind = Pattern::iota};
  Pattern pattern = allowed_values(arg, bindings);
  pattern.seed = (index + 1) * 0x632BE5ABU +
                 (data.number * 8 + static_cast<std::uint32_t>(data.kind)) * 0x7F4A7C15U;
  const bool free = arg.fill.kind == Fill::Kind::random;
  if (data.kind == Kind::spike) return part_of(pattern, 2, 6);
  if (data.kind == Kind::wide && free) pattern.span = 0;
  if (data.kind == Kind::whole && arg.type.is_real() &&
      (free || (pattern.ends[0] <= -1 && pattern.ends[1] >= 1)))
    pattern.kind = Pattern::sign;
  return pattern;
}

Pattern spike_pattern(const BufferArg& arg, const Bindings& bindings, bool highest) {
  return part_of(allowed_values(arg, bindings), highest ? 7 : 0, highest ? 8 : 1);
}

std::string_view file_scalars(const BufferArg& arg, const DataFiles& files, std::int64_t scalars) {
  const std::string_view stored = npy_data(files.at(arg.fill.file), arg.fill.file, arg.type);
  const std::int64_t held = std::ssize(stored) / arg.type.scalar_bytes;
  if (held < scalars && (!arg.fill.repeat || held == 0)) {
    throw TrialFailure(Outcome::refused,
                       fmt::format("{} has {} values, and {} needs {} at this size", arg.fill.file,
                                   held, arg.name, scalars),
                       Cause::uncheckable);
  }
  return stored.substr(0, static_cast<std::size_t>(scalars * arg.type.scalar_bytes));
}

std::string host_scalars(const Pattern& pattern, ElementType type, std::int64_t scalars) {
  const auto size = static_cast<std::size_t>(type.scalar_bytes);
  std::string bytes(static_cast<std::size_t>(scalars) * size, '\0');
  std::mt19937_64 random(pattern.seed);
  for (std::size_t i = 0; i < bytes.size() / size; ++i) {
    const std::uint64_t bits = host_bits(pattern, type, i, random());
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return bytes;
}

}  // namespace ndtune::worker

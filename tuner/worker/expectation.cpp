#include "tuner/worker/expectation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tuner/spec/scalar.h"

namespace ndtune::worker {
namespace {

/// Room for a different order of operations, and little else. A total is held tighter, because a
/// missing term moves it less.
double default_tolerance(const Arg& arg) {
  if (!arg.type.is_real()) return 0;
  if (arg.type.scalar_bytes == 2) return 5e-3;
  return (arg.type.scalar_bytes == 4 ? 1e-4 : 1e-11) / (arg.check == Arg::Check::sum ? 10 : 1);
}

std::string show(long double value, ElementType type) {
  return type.is_real() ? fmt::format("{:.{}g}", value, type.scalar_bytes == 8 ? 17 : 9)
                        : fmt::format("{:.0f}", value);
}

}  // namespace

Expectation::Expectation(Toolkit& toolkit, GuardedBuffer& buffer, bool written,
                         std::optional<std::string_view> expected)
    : toolkit_(toolkit),
      buffer_(buffer),
      arg_(buffer.arg()),
      output_(arg_.check != Arg::Check::none && (written || expected)),
      scalars_(buffer.scalars()),
      bounds_{.rel = arg_.tolerance.rel.value_or(default_tolerance(arg_)),
              .equal_nan = arg_.tolerance.equal_nan} {
  double scale = 0;
  if (arg_.check == Arg::Check::sum) {
    total_ =
        expected ? total_of(*expected) : total_of(buffer.download(buffer.live(), {0, scalars_}));
    if (!std::isfinite(total_.real)) reject_nan();
    scale = static_cast<double>(total_.magnitude);
  } else if (output_) {
    wanted_ = buffer.snapshot(buffer.live());
    if (expected) {
      if (std::ssize(*expected) != scalars_ * arg_.type.scalar_bytes) {
        throw TrialFailure(
            Outcome::refused,
            fmt::format("{} has {} values, and {} has {} at the first size", arg_.expect,
                        std::ssize(*expected) / arg_.type.scalar_bytes, arg_.name, scalars_));
      }
      buffer.upload(wanted_, *expected);
    }
    if (arg_.type.is_real()) {
      toolkit.compare(wanted_, wanted_, compared(), arg_.type, bounds_);
      if (toolkit.differences().front().count > 0) reject_nan();
      scale = typical_magnitude();
    }
  }
  // Cancellation leaves results near zero with the error of their larger neighbours.
  bounds_.abs = arg_.tolerance.abs.value_or(arg_.type.is_real() ? bounds_.rel * scale : 0);
}

void Expectation::reject_nan() const {
  throw TrialFailure(
      Outcome::refused,
      fmt::format("{} comes out as NaN or infinite, so nothing can be checked against it; give the "
                  "inputs a \"fill\" range that suits the kernel, or look for a read out of bounds",
                  arg_.name));
}

Expectation::Total Expectation::total_of(std::string_view scalars) const {
  const auto size = static_cast<std::size_t>(arg_.type.scalar_bytes);
  Total total;
  for (std::size_t i = 0; i < scalars.size() / size; ++i) {
    if (arg_.type.width == 3 && i % 4 == 3) continue;
    if (arg_.type.is_real()) {
      const long double value = decode_scalar(&scalars[i * size], arg_.type);
      total.real += value;
      total.magnitude += std::abs(value);
    } else {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &scalars[i * size], size);
      total.integer += bits;
    }
  }
  if (!arg_.type.is_real()) total.real = decode_scalar(&total.integer, arg_.type);
  return total;
}

/// The median of a sample, so that a few huge values, such as markers, cannot loosen the check.
double Expectation::typical_magnitude() const {
  constexpr std::int64_t kSlices = 8;
  constexpr std::int64_t kSlice = 512;
  const auto size = static_cast<std::size_t>(arg_.type.scalar_bytes);
  std::vector<double> magnitudes;
  bool any_finite = false;
  for (std::int64_t first = 0; first < scalars_;
       first += std::max(kSlice, scalars_ / kSlices + kSlice / 2)) {
    const std::string slice =
        buffer_.download(wanted_, {first, std::min(first + kSlice, scalars_)});
    for (std::size_t at = 0; at < slice.size(); at += size) {
      const auto value = static_cast<double>(std::abs(decode_scalar(&slice[at], arg_.type)));
      any_finite = any_finite || std::isfinite(value);
      if (value > 0 && value < 1e30) magnitudes.push_back(value);
    }
  }
  if (!any_finite && !bounds_.equal_nan) reject_nan();
  if (magnitudes.empty()) return 0;
  const auto middle = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::ranges::nth_element(magnitudes, middle);
  return *middle;
}

/// Where padding makes a count vary, only the part that all configurations have is compared.
Range Expectation::compared() const { return buffer_.data(std::min(scalars_, buffer_.scalars())); }

void Expectation::compare() {
  guards_slot_ = buffer_.compare_guards();
  if (arg_.check != Arg::Check::elements) return;
  if (output_) {
    toolkit_.compare(buffer_.live(), wanted_, compared(), arg_.type, bounds_);
  } else {
    toolkit_.compare(buffer_.live(), buffer_.initial(), buffer_.data(buffer_.scalars()), arg_.type,
                     std::nullopt);
  }
}

void Expectation::judge_sum() const {
  const Total got = total_of(buffer_.download(buffer_.live(), {0, buffer_.scalars()}));
  const double slack = arg_.tolerance.abs || !arg_.type.is_real() ? bounds_.rel : 0;
  if (std::abs(got.real - total_.real) <= bounds_.abs + slack * std::abs(total_.real)) return;
  throw TrialFailure(Outcome::wrong,
                     fmt::format("{} sums to {}, not {}", arg_.name, show(got.real, arg_.type),
                                 show(total_.real, arg_.type)));
}

void Expectation::judge(const std::vector<Difference>& differences) const {
  if (arg_.check == Arg::Check::sum) judge_sum();
  if (arg_.check != Arg::Check::elements) return;
  const Difference& difference = differences[guards_slot_ + 2];
  if (difference.count == 0) return;
  const auto value_in = [&](const cl::Buffer& source) {
    const std::string bytes = buffer_.download(source, {difference.lowest, difference.lowest + 1});
    return show(decode_scalar(bytes.data(), arg_.type), arg_.type);
  };
  const std::string got = value_in(buffer_.live());
  throw TrialFailure(
      Outcome::wrong,
      fmt::format("{}[{}] is {}{}, not {}; {} of {} values differ", arg_.name,
                  difference.lowest / arg_.type.lanes(), got,
                  got == value_in(buffer_.initial()) ? " (never written)" : "",
                  value_in(output_ ? wanted_ : buffer_.initial()), difference.count, scalars_));
}

void Expectation::poison() {
  if (wanted_() == nullptr) return;
  original_ = buffer_.snapshot(buffer_.initial());
  toolkit_.poison(buffer_.initial(), original_, original_, wanted_, compared(), arg_.type, bounds_);
  buffer_.mark_dirty();
}

void Expectation::keep_overwritten_poison() {
  if (original_() == nullptr) return;
  toolkit_.poison(buffer_.initial(), original_, buffer_.live(), wanted_, compared(), arg_.type,
                  bounds_);
}

void Expectation::settle(bool keep) {
  if (original_() != nullptr && !keep) {
    toolkit_.context().queue.enqueueCopyBuffer(original_, buffer_.initial(), 0, 0,
                                               original_.getInfo<CL_MEM_SIZE>());
  }
  original_ = cl::Buffer();
}

}  // namespace ndtune::worker

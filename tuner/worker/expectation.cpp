#include "tuner/worker/expectation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tuner/model/scalar.h"

namespace ndtune::worker {
namespace {

// Relative tolerances, which leave room for a different order of operations and little else.
constexpr double kHalfTolerance = 5e-3;
constexpr double kFloatTolerance = 1e-4;
constexpr double kDoubleTolerance = 1e-11;
/// A sum is held this many times as tight, because a missing term moves it less.
constexpr double kSumTightening = 10;
/// A value this large is taken for a marker, such as FLT_MAX, and not for a result.
constexpr double kMarkerMagnitude = 1e30;
/// A buffer of up to this many scalars is sampled whole. A longer one is sampled in slices.
constexpr std::int64_t kWholeSample = 16384;
constexpr std::int64_t kSlices = 8;
constexpr std::int64_t kSliceScalars = 512;

double default_tolerance(const BufferArg& arg) {
  if (!arg.type.is_real()) return 0;
  if (arg.type.scalar_bytes == 2) return kHalfTolerance;
  return (arg.type.scalar_bytes == 4 ? kFloatTolerance : kDoubleTolerance) /
         (arg.check == Check::sum ? kSumTightening : 1);
}

/// Sums of products of 1, -1 and simple scalars are multiples of this.
constexpr double kFinestExact = 1.0 / 16;

/// With this many bits to spare, a rounded result looks exact by chance once in 32 times at most.
constexpr int kSpareBits = 5;

bool looks_exact(double magnitude, ElementType type) {
  const int digits = type.scalar_bytes == 8 ? 53 : type.scalar_bytes == 4 ? 24 : 11;
  return std::fmod(magnitude, kFinestExact) == 0 &&
         magnitude < std::ldexp(kFinestExact, digits - kSpareBits);
}

/// The median, so that a few huge values, such as markers, cannot loosen the check.
double median_magnitude_of(std::vector<double> magnitudes) {
  std::erase_if(magnitudes, [](double value) {
    return std::isnan(value) || value == 0 || value >= kMarkerMagnitude;
  });
  if (magnitudes.empty()) return 0;
  const auto middle = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::ranges::nth_element(magnitudes, middle);
  return *middle;
}

std::string show(long double value, ElementType type) {
  return type.is_real() ? fmt::format("{:.{}g}", value, type.scalar_bytes == 8 ? 17 : 9)
                        : fmt::format("{:.0f}", value);
}

}  // namespace

Expectation::Expectation(BufferOperations& operations, GuardedBuffer& buffer, bool output,
                         std::optional<std::string_view> expected, Match match)
    : operations_(operations),
      buffer_(buffer),
      arg_(buffer.arg()),
      output_(arg_.check != Check::none && (output || expected)),
      bitwise_(match == Match::bits),
      scalars_(buffer.scalars()),
      bounds_{.equal_nan = arg_.tolerance.equal_nan} {
  if (checks_totals()) {
    const std::string right = expected ? std::string(*expected) : download(buffer.live());
    totals_ = Totals(right, arg_.type);
    if (arg_.check == Check::unordered) hash_ = unordered_hash(right, arg_.type);
    has_nan_ = arg_.check == Check::sum ? !std::isfinite(totals_.sum)
                                        : std::isnan(totals_.sum) && !bounds_.equal_nan;
    set_bounds(sample(buffer.live()), match);
  } else if (output_) {
    keep_elements(expected);
    set_bounds(sample(wanted_), match);
  }
}

void Expectation::keep_elements(std::optional<std::string_view> expected) {
  wanted_ = buffer_.snapshot(buffer_.live());
  if (expected) {
    if (std::ssize(*expected) != scalars_ * arg_.type.scalar_bytes) {
      throw TrialFailure(
          Outcome::refused,
          fmt::format("{} has {} values, and {} has {} at the first size", arg_.expect,
                      std::ssize(*expected) / arg_.type.scalar_bytes, arg_.name, scalars_),
          Cause::uncheckable);
    }
    buffer_.upload(wanted_, *expected);
  }
  if (!arg_.type.is_real() || bounds_.equal_nan) return;
  operations_.compare(wanted_, wanted_, compared(), arg_.type, bounds_);
  has_nan_ = operations_.differences().front().count > 0;
}

/// The magnitudes of a few thousand reals from all over the buffer.
std::vector<double> Expectation::sample(const cl::Buffer& source) const {
  const std::int64_t slice = scalars_ <= kWholeSample ? scalars_ : kSliceScalars;
  const auto size = static_cast<std::size_t>(arg_.type.scalar_bytes);
  std::vector<double> magnitudes;
  for (std::int64_t first = 0; arg_.type.is_real() && first < scalars_;
       first += std::max(slice, scalars_ / kSlices + slice / 2)) {
    const std::string bytes = buffer_.download(source, {first, std::min(first + slice, scalars_)});
    for (std::size_t at = 0; at < bytes.size(); at += size)
      magnitudes.push_back(static_cast<double>(std::abs(decode_scalar(&bytes[at], arg_.type))));
  }
  return magnitudes;
}

void Expectation::set_bounds(const std::vector<double>& right, Match match) {
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!right.empty() && !bounds_.equal_nan && std::ranges::none_of(right, is_finite))
    has_nan_ = true;
  if (match == Match::value || match == Match::bits) return;
  if (match == Match::whole) {
    if (!std::ranges::all_of(right, [&](double value) { return looks_exact(value, arg_.type); })) {
      throw TrialFailure(Outcome::refused, fmt::format("{} is not exact", arg_.name),
                         Cause::uncheckable);
    }
    bounds_.abs = arg_.type.is_real() ? kFinestExact / 4 : 0;
    return;
  }
  bounds_.rel = arg_.tolerance.rel.value_or(default_tolerance(arg_));
  // Cancellation leaves results near zero with the error of their larger neighbours.
  const double scale = arg_.check == Check::sum ? static_cast<double>(totals_.magnitude)
                                                : median_magnitude_of(right);
  bounds_.abs = arg_.tolerance.abs.value_or(arg_.type.is_real() ? bounds_.rel * scale : 0);
}

/// Where padding makes a count vary, only the part that all configurations have is compared.
Range Expectation::compared() const { return buffer_.data(std::min(scalars_, buffer_.scalars())); }

void Expectation::compare() {
  guards_slot_ = buffer_.compare_guards();
  if (arg_.check != Check::elements) return;
  if (output_) {
    operations_.compare(buffer_.live(), wanted_, compared(), arg_.type,
                        bitwise_ ? std::nullopt : std::optional(bounds_));
  } else {
    operations_.compare(buffer_.live(), buffer_.initial(), buffer_.data(buffer_.scalars()),
                        arg_.type, std::nullopt);
  }
}

void Expectation::judge_totals() const {
  const std::string scalars = download(buffer_.live());
  if (arg_.check == Check::unordered) {
    if (unordered_hash(scalars, arg_.type) == hash_) return;
    throw TrialFailure(Outcome::wrong,
                       fmt::format("{} has other elements, whatever their order", arg_.name));
  }
  const Totals got(scalars, arg_.type);
  const bool sum = arg_.check == Check::sum;
  const bool max = arg_.check == Check::max;
  const auto total = sum ? &Totals::sum : max ? &Totals::highest : &Totals::lowest;
  const long double right = totals_.*total;
  // A sum's default bound has grown with its terms already.
  const double slack = !sum || arg_.tolerance.abs || !arg_.type.is_real() ? bounds_.rel : 0;
  if (got.*total == right || std::abs(got.*total - right) <= bounds_.abs + slack * std::abs(right))
    return;
  throw TrialFailure(Outcome::wrong,
                     fmt::format("{} {} {}, not {}", arg_.name,
                                 sum   ? "sums to"
                                 : max ? "has the maximum"
                                       : "has the minimum",
                                 show(got.*total, arg_.type), show(right, arg_.type)));
}

bool Expectation::is_reordered() const {
  if (wanted_() == nullptr || buffer_.scalars() != scalars_) return false;
  const std::string got = download(buffer_.live());
  const std::string right = download(wanted_);
  return got != right && unordered_hash(got, arg_.type) == unordered_hash(right, arg_.type);
}

void Expectation::judge(const std::vector<Difference>& differences) const {
  if (checks_totals()) judge_totals();
  if (arg_.check != Check::elements) return;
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
  operations_.poison(buffer_.initial(), original_, original_, wanted_, compared(), arg_.type,
                     bounds_);
  buffer_.mark_dirty();
}

void Expectation::keep_overwritten_poison() {
  if (original_() == nullptr) return;
  operations_.poison(buffer_.initial(), original_, buffer_.live(), wanted_, compared(), arg_.type,
                     bounds_);
}

void Expectation::settle(bool keep) {
  if (original_() != nullptr && !keep) {
    operations_.context().queue.enqueueCopyBuffer(original_, buffer_.initial(), 0, 0,
                                                  original_.getInfo<CL_MEM_SIZE>());
  }
  original_ = cl::Buffer();
}

}  // namespace ndtune::worker

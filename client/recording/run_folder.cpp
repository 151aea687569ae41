#include "client/recording/run_folder.h"

#include <algorithm>
#include <bit>

namespace ndtune {

std::uint64_t* Tally::sample_for(std::uint64_t number) {
  const auto zeros = static_cast<std::size_t>(std::countr_zero(number));
  const std::size_t place = zeros < 2 ? zeros : zeros / 2 + 1;
  const bool timed = std::has_single_bit(number) && (zeros == 1 || zeros % 2 == 0);
  return timed && place < sample_ns.size() ? &sample_ns[place] : nullptr;
}

/// The median. The first launch is slow, so it counts only if it is alone.
double Tally::launch_us() const {
  std::vector<std::uint64_t> later;
  std::copy_if(sample_ns.begin() + 1, sample_ns.end(), std::back_inserter(later), std::identity());
  std::ranges::sort(later);
  return 1e-3 * static_cast<double>(later.empty() ? sample_ns[0] : later[(later.size() - 1) / 2]);
}

bool is_current(const ResultTable& table) {
  const auto result = table.find(table.kernel().manifest.sizes.front());
  return result != nullptr && result->driver == table.device().driver &&
         (result->rewritten.code_hash == table.kernel().rewriting.hash ||
          result->verdict != Result::Verdict::verified);
}

std::optional<Answer> change_for(const ResultTable& table) {
  constexpr double kLeastGain = 1.02;
  const Kernel& kernel = table.kernel();
  const Size& size = kernel.manifest.sizes.front();
  if (!is_current(table) || table.find(size)->verdict != Result::Verdict::verified)
    return std::nullopt;
  Answer answer = table.answer(size, kernel.rewriting.hash);
  if (!answer.verified || answer.config == kernel.manifest.reference ||
      answer.default_time_us() < kLeastGain * answer.finalist->time_us) {
    return std::nullopt;
  }
  return answer;
}

}  // namespace ndtune

#include "client/recording/run_folder.h"

namespace ndtune {

double Tally::launch_us() const {
  return 1e-3 * static_cast<double>(later_samples > 0 ? later_ns / later_samples : first_ns);
}

bool is_current(const ResultTable& table) {
  const Result* result = table.find(table.kernel().manifest.sizes.front());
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

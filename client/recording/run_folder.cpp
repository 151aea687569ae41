#include "client/recording/run_folder.h"

#include <fstream>

namespace ndtune {

std::string RunFolder::repeated_failure(const std::string& name) const {
  namespace fs = std::filesystem;
  constexpr int kTries = 3;
  std::ifstream file(failures(name));
  std::string last;
  int count = 0;
  for (std::string line; std::getline(file, line); ++count) last = line;
  if (count < kTries) return "";
  std::error_code missing;
  const auto age = fs::file_time_type::clock::now() - fs::last_write_time(failures(name), missing);
  return !missing && std::chrono::abs(age) < std::chrono::hours(24) ? last : "";
}

bool is_current(const ResultTable& table) {
  const auto result = table.find(table.kernel().manifest.sizes.front());
  return result != nullptr && result->driver == table.device().driver && result->timed &&
         !table.needs_check(*result);
}

std::optional<Answer> change_for(const ResultTable& table) {
  constexpr double kLeastGain = 1.02;
  const Kernel& kernel = table.kernel();
  const Size& size = kernel.manifest.sizes.front();
  if (!is_current(table) || table.find(size)->verdict != Result::Verdict::verified)
    return std::nullopt;
  Answer answer = table.answer(size, Sources::any);
  if (!answer.verified || answer.config == kernel.manifest.reference ||
      answer.default_time_us() < kLeastGain * answer.finalist->time_us) {
    return std::nullopt;
  }
  return answer;
}

}  // namespace ndtune

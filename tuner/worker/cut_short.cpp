#include "tuner/worker/cut_short.h"

#include <fmt/format.h>

#include "tuner/spec/npy.h"
#include "tuner/worker/patterns.h"

namespace ndtune::worker {

void compare_recorded_start(std::map<std::size_t, GuardedBuffer>& buffers, const DataFiles& files,
                            const std::function<void()>& run) {
  const auto starts_after_run = [&](bool other_rest) {
    for (auto& [index, buffer] : buffers) buffer.replace_repeats(other_rest);
    run();
    std::map<std::size_t, std::string> starts;
    for (const auto& [index, buffer] : buffers)
      starts[index] = buffer.download(buffer.live(), {0, buffer.scalars_in_file()});
    return starts;
  };
  const auto others = starts_after_run(true);
  const auto starts = starts_after_run(false);

  bool any_changed = false;
  for (const auto& [index, buffer] : buffers) {
    const Arg& arg = buffer.arg();
    if (arg.fill.kind != Fill::Kind::file) continue;
    const std::string_view before = file_scalars(arg, files, buffer.scalars());
    const std::string_view right =
        arg.expect.empty() ? before : npy_data(files.at(arg.expect), arg.expect, arg.type);
    const std::string_view start = starts.at(index);
    const std::string_view other = others.at(index);
    const auto size = static_cast<std::size_t>(arg.type.scalar_bytes);
    for (std::size_t at = 0; at < std::min(start.size(), right.size()); at += size) {
      const std::string_view got = start.substr(at, size);
      if (got != other.substr(at, size)) continue;
      if (got != right.substr(at, size)) {
        throw TrialFailure(Outcome::wrong,
                           fmt::format("{}[{}] is not what was recorded", arg.name, at / size));
      }
      any_changed = any_changed || got != before.substr(at, size);
    }
  }
  if (any_changed) return;
  throw TrialFailure(
      Outcome::refused,
      "its buffers are too long to record, and all that it writes depends on the rest",
      Cause::uncheckable);
}

}  // namespace ndtune::worker

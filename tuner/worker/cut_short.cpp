#include "tuner/worker/cut_short.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tuner/base/npy.h"
#include "tuner/worker/patterns.h"

namespace ndtune::worker {

void compare_recorded_start(std::map<std::size_t, GuardedBuffer>& buffers, const DataFiles& files,
                            const std::function<void()>& run) {
  using Rest = GuardedBuffer::Rest;
  // A buffer of a typedef comes as bytes, and one byte of a number may agree by chance.
  constexpr std::size_t kBlock = 32;
  const auto starts_after_run = [&](Rest rest) {
    for (auto& [index, buffer] : buffers) buffer.fill_rest(rest);
    run();
    std::map<std::size_t, std::string> starts;
    for (const auto& [index, buffer] : buffers)
      starts[index] = buffer.download(buffer.live(), {0, buffer.scalars_in_file()});
    return starts;
  };
  const std::array others{starts_after_run(Rest::plain), starts_after_run(Rest::second_half)};
  const auto starts = starts_after_run(Rest::repeats);

  bool any_changed = false;
  for (const auto& [index, buffer] : buffers) {
    const BufferArg& arg = buffer.arg();
    if (arg.fill.kind != Fill::Kind::file) continue;
    const std::string_view before = file_scalars(arg, files, buffer.scalars());
    const std::string_view right =
        arg.expect.empty() ? before : npy_data(files.at(arg.expect), arg.expect, arg.type);
    const std::string_view start = starts.at(index);
    const std::size_t recorded = std::min({start.size(), right.size(), before.size()});
    for (std::size_t at = 0; at < recorded; at += kBlock) {
      const std::size_t size = std::min(kBlock, recorded - at);
      const std::string_view got = start.substr(at, size);
      if (std::ranges::any_of(others, [&, key = index](const auto& other) {
            return other.at(key).compare(at, size, got) != 0;
          }))
        continue;
      if (got != right.substr(at, size)) {
        throw TrialFailure(
            Outcome::wrong,
            fmt::format("{} is not what was recorded, from byte {} on", arg.name, at));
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

#include "server/cli/jobs.h"

#include <fmt/format.h>

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "server/cli/display.h"
#include "server/cli/signals.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

using Clock = std::chrono::steady_clock;

/// One line on a terminal, rewritten in place. Elsewhere, a line every few seconds.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (terminal_) std::ignore = std::fputs("\r\033[K", stderr);
  }

  void show(const Json& jobs) {
    const Seconds elapsed = Clock::now() - start_;
    if (!terminal_ && elapsed < next_line_) return;
    next_line_ = elapsed + Seconds(5);
    const auto running =
        std::ranges::find(jobs, "running", [](const Json& job) { return job.at("state"); });
    std::string line =
        fmt::format("{:.1f}s  {}", elapsed.count(),
                    running == jobs.end() ? "waiting for the device" : describe(*running));
    winsize window{};
    if (terminal_ && ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1)
      line = line.substr(0, window.ws_col - 1U);
    fmt::print(stderr, "{}{}{}", terminal_ ? "\r" : "", printable(line),
               terminal_ ? "\033[K" : "\n");
  }

 private:
  static std::string describe(const Json& job) {
    const Json& run = job.at("runs").back();
    std::string text =
        fmt::format("{}  {}  {}", show_size(run.at("size")), job.at("phase").get<std::string>(),
                    show_outcomes(run.at("trials")));
    if (const Json& fastest = run.at("fastest"); !fastest.is_null()) {
      text += fmt::format("  best {} with {}", show_time(fastest.at("time_us")),
                          describe_config(fastest));
    }
    return text;
  }

  bool terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point start_ = Clock::now();
  Seconds next_line_{2};
};

/// A request that this process was suspended in may have run out of time, here or in the daemon.
Json ask_twice(Session& session, const Request& request) {
  try {
    return session.call(request);
  } catch (const Unreachable&) {
    return session.call(request);
  }
}

}  // namespace

void register_package(Session& session, const KernelPackage& package) {
  session.send({"PUT",
                "/kernels/" + package.kernel.manifest.name,
                {{"tune", "0"}},
                dump_json(inline_manifest(package.kernel, package.data))});
}

Json start_job(Session& session, const Json& request) {
  return session.call({.method = "POST", .path = "/jobs", .body = dump_json(request)});
}

void follow(Session& session, Json& jobs) {
  const auto path = [](const Json& job) { return "/jobs/" + job.at("id").dump(); };
  Progress progress;
  for (bool waiting = true; waiting;) {
    waiting = false;
    for (Json& job : jobs) {
      if (!job.at("finished_at").is_null()) continue;
      job = ask_twice(session, {"GET", path(job), {{"wait", waiting ? "" : "200ms"}}});
      waiting = waiting || job.at("finished_at").is_null();
    }
    if (await_stop_signal(Seconds(0))) {
      for (const Json& job : jobs) session.send({"DELETE", path(job), {{"withdraw", "1"}}});
      throw Stopped();
    }
    if (waiting) progress.show(jobs);
  }
}

}  // namespace ndtune

#include "server/cli/jobs.h"

#include <fmt/format.h>

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "server/cli/display.h"
#include "server/cli/signals.h"

namespace ndtune {
namespace {

using Clock = std::chrono::steady_clock;

/// Away from a terminal, a short job prints no progress, and a long one does not flood the log.
constexpr Seconds kFirstProgressLine{2};
constexpr Seconds kProgressLineEvery{5};
/// How long the daemon may hold a request for a job, and so how often progress is redrawn.
constexpr const char* kPollWait = "200ms";

/// One line on a terminal, rewritten in place. Elsewhere, a line every few seconds.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (terminal_) std::ignore = std::fputs("\r\033[K", stderr);
  }

  void show(const std::vector<JobDocument>& jobs) {
    const Seconds elapsed = Clock::now() - start_;
    if (!terminal_ && elapsed < next_line_) return;
    next_line_ = elapsed + kProgressLineEvery;
    const auto running = std::ranges::find(jobs, Job::State::running, &JobDocument::state);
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
  static std::string describe(const JobDocument& job) {
    const RunDocument& run = job.runs.back();
    std::string text =
        fmt::format("{}  {}  {}", show_size(run.size), job.phase, show_outcomes(run.trials));
    if (const auto& fastest = run.fastest)
      text += fmt::format("  best {} with {}", show_time(fastest->time_us),
                          describe_named_config(fastest->config));
    return text;
  }

  bool terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point start_ = Clock::now();
  Seconds next_line_ = kFirstProgressLine;
};

/// If this process was suspended during a request, that may have timed out, so it gets a second
/// try.
JobDocument ask_twice(Session& session, const Request& request) {
  try {
    return session.fetch(request, read_job_document);
  } catch (const Unreachable&) {
    return session.fetch(request, read_job_document);
  }
}

}  // namespace

void register_package(Session& session, const KernelPackage& package) {
  session.send({"PUT",
                "/kernels/" + package.kernel.manifest.name,
                {{"tune", "0"}},
                dump_json(inline_manifest(package.kernel, package.data))});
}

JobDocument start_job(Session& session, const JobSubmission& submission) {
  return session.fetch(
      {.method = "POST", .path = "/jobs", .body = dump_json(write_job_submission(submission))},
      read_job_document);
}

void follow(Session& session, std::vector<JobDocument>& jobs) {
  const auto path = [](const JobDocument& job) { return "/jobs/" + std::to_string(job.id); };
  Progress progress;
  for (bool waiting = true; waiting;) {
    waiting = false;
    for (JobDocument& job : jobs) {
      if (job.finished_at) continue;
      job = ask_twice(session, {"GET", path(job), {{"wait", waiting ? "" : kPollWait}}});
      waiting = waiting || !job.finished_at;
    }
    if (await_stop_signal(Seconds(0))) {
      for (const JobDocument& job : jobs) session.send({"DELETE", path(job), {{"withdraw", "1"}}});
      throw Stopped();
    }
    if (waiting) progress.show(jobs);
  }
}

JobDocument run_to_end(Session& session, const JobSubmission& submission) {
  std::vector<JobDocument> jobs{start_job(session, submission)};
  follow(session, jobs);
  return std::move(jobs.front());
}

}  // namespace ndtune

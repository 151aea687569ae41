#include "tuner/compiler/compiler.h"

#include <csignal>
#include <memory>
#include <mutex>
#include <semaphore>

#include "tuner/base/bytes.h"
#include "tuner/compiler/process.h"
#include "tuner/compiler/reply_cache.h"

namespace ndtune::compiler {
namespace {

using Clock = std::chrono::steady_clock;

/// One slow source must not hold up all others, and many must not take all memory.
constexpr std::ptrdiff_t kMostProcesses = 2;

class Processes {
 public:
  /// A death counts against the source only if it repeats.
  Response ask(const Request& request, const FileReader& read) {
    room_.acquire();
    const std::unique_ptr<Processes, void (*)(Processes*)> place(
        this, [](Processes* self) { self->room_.release(); });
    for (bool again = false;; again = true) {
      std::unique_ptr<Process> process = again ? nullptr : exchange_idle(nullptr);
      if (!process) process = std::make_unique<Process>();
      if (auto response = process->ask(request, read)) {
        exchange_idle(std::move(process));
        return std::move(*response);
      }
      const auto [signal, last_words] = process->obituary();
      if (signal == SIGPROF) {
        return Rejection{Fault::too_large,
                         fmt::format("it takes over {} s to compile", kMostCompileSeconds)};
      }
      if (!again) continue;
      if (signal == 0 && last_words.find("bad_alloc") == std::string::npos)
        throw std::runtime_error("ndtune-compiler does not run: " + last_words);
      if (signal == SIGKILL) throw std::runtime_error("ndtune-compiler was killed");
      return Rejection{Fault::too_large,
                       fmt::format("it crashes the compiler, or needs over {} MiB to compile",
                                   kMostCompileBytes >> 20)};
    }
  }

  void retire(Seconds idle) {
    const std::scoped_lock lock(mutex_);
    if (Clock::now() - used_ >= idle) idle_.reset();
  }

 private:
  std::unique_ptr<Process> exchange_idle(std::unique_ptr<Process> process) {
    const std::scoped_lock lock(mutex_);
    used_ = Clock::now();
    return std::exchange(idle_, std::move(process));
  }

  std::counting_semaphore<kMostProcesses> room_{kMostProcesses};
  std::mutex mutex_;
  std::unique_ptr<Process> idle_;
  Clock::time_point used_;
};

Processes& processes() {
  static Processes shared;
  return shared;
}

ReplyCache& cache() {
  static ReplyCache shared;
  return shared;
}

/// Another build of the compiler may answer otherwise.
std::string key_of(const Request& request) {
  std::error_code gone;
  const auto built = std::filesystem::last_write_time(program_file(), gone);
  return sha256(fmt::format("{} {} {}", built.time_since_epoch().count(),
                            std::filesystem::file_size(program_file(), gone),
                            dump_json(write_request(request))));
}

}  // namespace

Response respond(const Request& request, const FileReader& read) {
  return cache().get(key_of(request), read,
                     [&](const FileReader& noted) { return processes().ask(request, noted); });
}

Inlined self_contained(std::string text, const std::string& name, const BuildOptions& options,
                       const FileReader& read) {
  const auto& folders = options.include_folders;
  return inline_includes({std::move(text), name, {folders.begin(), folders.end()}}, read, respond);
}

TextFacts scan(const std::string& source, const std::string& options) {
  return reply_in<ScanRequest>(respond(ScanRequest{source, options}, {}));
}

Analysis analyse(const AnalysisRequest& request) { return analysis_in(respond(request, {})); }

void cache_replies_in(const std::filesystem::path& state) { cache().keep_in(state); }

void retire(Seconds idle) { processes().retire(idle); }

}  // namespace ndtune::compiler

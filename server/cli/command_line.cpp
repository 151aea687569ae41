#include "server/cli/command_line.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <csignal>

#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "tuner/executor/worker_process.h"

namespace ndtune {
namespace {

/// In the order of the help.
constexpr std::array kCommands{declare_serve,    declare_tune,    declare_init,    declare_inspect,
                               declare_run,      declare_forget,  declare_devices, declare_get,
                               declare_schedule, declare_history, declare_pin,     declare_unpin,
                               declare_rollback, declare_export,  declare_report,  declare_import,
                               declare_backup,   declare_doctor,  declare_replay};

/// What a shell reports for a process that SIGINT has ended.
constexpr int kInterrupted = 128 + SIGINT;

}  // namespace

int run_command_line(int argc, char** argv) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // a limit on files is then a full disk
  std::ignore =
      std::signal(SIGCHLD, SIG_DFL);  // if inherited as ignored, it would hide how workers die
  try {
    spdlog::set_default_logger(spdlog::stderr_color_mt("ndtune"));
    spdlog::set_level(spdlog::level::warn);
    spdlog::set_pattern("%l: %v");
    CommandLine line;
    for (const auto declare : kCommands) declare(line);
    return line.run(argc, argv);
  } catch (const Stopped&) {
    return kInterrupted;
  } catch (const std::exception& error) {
    std::ignore = std::fputs(("ndtune: " + printable(error.what()) + "\n").c_str(), stderr);
    return 1;
  }
}

}  // namespace ndtune

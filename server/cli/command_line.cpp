#include "server/cli/command_line.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <CLI/CLI.hpp>

#include <csignal>

#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "server/cli/manual.h"
#include "tuner/base/daemon_address.h"
#include "tuner/base/error.h"
#include "tuner/executor/worker_process.h"

namespace ndtune {
namespace {

class CommandLine {
 public:
  CommandLine() {
    arguments_.state = default_state_folder();
    arguments_.listen = kDefaultListen;
    app_.set_version_flag("--version", NDTUNE_VERSION);
    add_manual_flags(app_);
    app_.require_subcommand(1);
    add_serve();
    add_tune();
    add_init();
    add_inspect();
    add_run();
    command("forget", "Erase all that `ndtune run` has recorded", forget_command);
    printing("devices", "List the OpenCL devices and their ids", devices_command);
    about_result("get", "Print the launch that GET /tune would give", get_command)
        .add_flag("--rewrite", arguments_.rewrite,
                  "Allow a rewritten source with more work per item");
    add_schedule();
    about_result("history", "List every change of winner", history_command);
    about_result("pin", "Keep the current winner through retunes", pin_command);
    about_result("unpin", "Let retunes replace the winner again", unpin_command);
    about_result("rollback", "Go back to an earlier winner, and pin it", rollback_command)
        .add_option("--to", arguments_.entry,
                    "An entry of `ndtune history` (default: the previous winner)");
    add_export();
    add_report();
    add_import();
    command("backup", "Write a consistent copy of the database, even while it is served",
            backup_command)
        .add_option("file", arguments_.output, "A new file")
        ->required();
    add_json(command("doctor", "Look for what keeps ndtune from tuning or serving on this host",
                     doctor_command));
    add_replay();
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 2;
    }
    chosen_(arguments_);
    if (std::fflush(stdout) != 0 && errno != EPIPE)
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    return 0;
  }

 private:
  using Command = void (*)(const Arguments&);

  CLI::App& command(const char* name, const char* description, Command function) {
    CLI::App& added = *app_.add_subcommand(name, description);
    added.add_option("--state", arguments_.state, "The folder of the database, token and caches")
        ->type_name("DIR")
        ->capture_default_str();
    added.callback([this, function] { chosen_ = function; });
    return added;
  }

  CLI::App& add_json(CLI::App& to) {
    to.add_flag("--json", arguments_.json, "Print JSON");
    return to;
  }

  /// A command that may also be sent to a daemon on another host.
  CLI::App& printing(const char* name, const char* description, Command function) {
    CLI::App& added = add_json(command(name, description, function));
    added.add_option("--url", arguments_.url, "Use this daemon, with the token in $NDTUNE_TOKEN")
        ->type_name("URL")
        ->excludes("--state");
    return added;
  }

  void add_device(CLI::App& to, const std::string& otherwise) {
    to.add_option("--device", arguments_.device,
                  "An id, a part of a name, gpu or cpu (default: " + otherwise + ")")
        ->type_name("D");
  }

  static CLI::Option* add_duration(CLI::App& to, const char* name, std::string& value,
                                   const char* description) {
    return to.add_option(name, value, description)
        ->type_name("TIME")
        ->check([](const std::string& text) -> std::string {
          try {
            parse_duration(text);
          } catch (const InputError& error) {
            return error.what();
          }
          return {};
        });
  }

  CLI::App& about_result(const char* name, const char* description, Command function) {
    CLI::App& added = printing(name, description, function);
    added.add_option("name", arguments_.kernel, "A kernel")->required();
    add_device(added, "the only one");
    added.add_option("--size", arguments_.size, "Such as nx:256,ny:64, or a bare number")
        ->type_name("S");
    return added;
  }

  void add_serve() {
    CLI::App& serve =
        command("serve", "Tune what has no current result, and answer lookups", serve_command);
    serve.add_option("--listen", arguments_.listen, "Where to listen")
        ->type_name("HOST:PORT")
        ->capture_default_str();
    serve
        .add_option("--kernels", arguments_.kernels,
                    "Register and watch each DIR/*/kernel.json (default: the bundled kernels)")
        ->type_name("DIR");
    auto* every = serve
                      .add_option("--retune-every", arguments_.every,
                                  "Set the schedule for all kernels, or off (at first: 24h)")
                      ->type_name("TIME");
    serve
        .add_option("--retune-window", arguments_.window,
                    "Start those retunes only between these local times")
        ->type_name("HH:MM-HH:MM")
        ->needs(every);
    add_duration(serve, "--budget", arguments_.budget,
                 "For each size that the daemon tunes unasked (default: 10s)");
    add_duration(serve, "--rescan-every", arguments_.rescan_every,
                 "How often to look for new devices and drivers")
        ->capture_default_str();
    serve
        .add_option("--host-name", arguments_.host_names,
                    "Another name by which clients reach this host")
        ->type_name("NAME");
    auto* upstream =
        serve.add_option("--upstream", arguments_.upstream, "Share results with this daemon")
            ->type_name("URL");
    serve
        .add_option("--upstream-token-file", arguments_.upstream_token_file,
                    "Holds its token (default: the token is $NDTUNE_UPSTREAM_TOKEN)")
        ->type_name("FILE")
        ->needs(upstream);
    add_duration(serve, "--upstream-every", arguments_.upstream_every, "How often to ask it")
        ->capture_default_str()
        ->needs(upstream);
  }

  void add_tune() {
    CLI::App& tune =
        printing("tune", "Register a kernel, tune it and store the result", tune_command);
    tune.add_option("kernel", arguments_.kernel,
                    "A registered or bundled kernel's name, or the path of a manifest or T1 file")
        ->required();
    add_device(tune, "all");
    tune.add_option("--size", arguments_.sizes,
                    "Such as nx:256,ny:64; may be repeated (default: the manifest's)")
        ->type_name("S")
        ->allow_extra_args(false);
    add_duration(tune, "--budget", arguments_.budget,
                 "Per device, for all sizes (default: 30s, or 24h if exhaustive)");
    add_duration(tune, "--trial-timeout", arguments_.trial_timeout,
                 "For one launch (default: 10s)");
    tune.add_flag("--exhaustive", arguments_.exhaustive, "Try every configuration");
    auto* shard = tune.add_option("--shard", arguments_.shard,
                                  "Search only this part of the space, counted from 0")
                      ->type_name("I/N");
    tune.add_option("--among", arguments_.among,
                    "Choose among the finalists in these exports, and search nothing else")
        ->type_name("FILE")
        ->excludes(shard);
    tune.add_flag("--recheck", arguments_.recheck,
                  "Measure the winner and its rivals, and search only if something has changed");
  }

  void add_init() {
    CLI::App& init = command("init", "Write a manifest from a kernel's signature", init_command);
    init.add_option("file", arguments_.kernel, "An OpenCL source file")->required();
    init.add_option("--entry", arguments_.entry, "The kernel function, if the file has several")
        ->type_name("NAME");
  }

  void add_inspect() {
    CLI::App& inspect =
        command("inspect", "Check and describe a manifest, without a device", inspect_command);
    inspect.add_option("manifest", arguments_.file, "A manifest or a T1 file")->required();
    auto* whole = inspect.add_flag("--inline", arguments_.print_inline,
                                   "Print it with all content inline, as PUT /kernels takes it");
    inspect.add_flag("--sizes", arguments_.print_sizes, "Print only its sizes, one on each line")
        ->excludes(whole);
  }

  void add_run() {
    CLI::App& run = add_json(
        command("run", "Run an unmodified OpenCL program, and tune its kernels for next time",
                run_command));
    add_duration(run, "--budget", arguments_.budget, "For each kernel (default: 10s)");
    run.add_flag("--no-tune", arguments_.no_tune, "Apply earlier results, and tune nothing new");
    run.add_option("app", arguments_.command, "The program and its arguments, after --")
        ->required();
    run.positionals_at_end();
  }

  void add_schedule() {
    CLI::App& schedule =
        printing("schedule", "List, set or remove retuning schedules", schedule_command);
    schedule.add_option("name", arguments_.kernel, "A kernel (default: all)");
    add_device(schedule, "all");
    auto* every =
        schedule.add_option("--every", arguments_.every, "Such as 12h, or off")->type_name("TIME");
    schedule.add_option("--window", arguments_.window, "Start only between these local times")
        ->type_name("HH:MM-HH:MM")
        ->needs(every);
    schedule.add_flag("--remove", arguments_.remove, "Remove this schedule")->excludes(every);
  }

  void add_export() {
    CLI::App& exported =
        printing("export", "Write kernels and results to standard output, for shipping with an app",
                 export_command);
    exported.add_option("name", arguments_.kernel, "A kernel (default: all)");
    add_device(exported, "all");
    exported.add_option("--format", arguments_.format, "The format")
        ->check(CLI::IsMember({"json", "t4", "csv"}));
    exported.add_flag("--brief", arguments_.brief,
                      "Leave out data files, history, trials, priors and schedules");
  }

  void add_import() {
    CLI::App& imported = printing(
        "import", "Read an export, T4 results or a Kernel Tuner cache file", import_command);
    imported.add_option("file", arguments_.file, "The file, or - for standard input")->required();
    imported.add_option("--kernel", arguments_.kernel, "The kernel that a T4 or cache file is of")
        ->type_name("NAME");
    imported.add_flag("--replace", arguments_.replace,
                      "Let the file's kernel versions and schedules replace those here");
  }

  void add_report() {
    CLI::App& report =
        command("report", "Write the dashboard's pictures as one HTML file", report_command);
    report.add_option("name", arguments_.kernel, "A kernel (default: all)");
    add_device(report, "all");
    report.add_option("--output", arguments_.output, "Where to write (default: standard output)")
        ->type_name("FILE");
  }

  void add_replay() {
    CLI::App& replay = command(
        "replay", "Run the search against a recorded space, printing each row that it tries",
        replay_command);
    replay.add_option("space", arguments_.space, "CSV: integer parameters, then time_ms")
        ->required();
    replay.add_option("--seed", arguments_.seed, "For the search's random choices")
        ->capture_default_str();
    replay
        .add_option("--evals", arguments_.evaluations,
                    "Try this many (default: until the search stops by itself)")
        ->check(CLI::NonNegativeNumber);
    replay
        .add_option("--prior", arguments_.priors,
                    "The same space as measured elsewhere; may be repeated")
        ->allow_extra_args(false);
  }

  CLI::App app_{"Finds the fastest correct way to launch OpenCL kernels, and serves it.", "ndtune"};
  Arguments arguments_;
  Command chosen_ = nullptr;
};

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
    return CommandLine().run(argc, argv);
  } catch (const Stopped&) {
    return 130;
  } catch (const std::exception& error) {
    std::ignore = std::fputs(("ndtune: " + printable(error.what()) + "\n").c_str(), stderr);
    return 1;
  }
}

}  // namespace ndtune

#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "server/cli/commands.h"
#include "server/cli/signals.h"
#include "server/http/api.h"
#include "server/http/http_front.h"
#include "server/http/listener.h"
#include "server/store/state_folder.h"
#include "tuner/base/bytes.h"
#include "tuner/base/daemon_address.h"
#include "tuner/base/error.h"

namespace ndtune {
namespace {

/// What one thread frees is of no use to another arena, and glibc would make eight per core.
constexpr int kMallocArenas = 4;
/// A read-only daemon tries to write a file of this size, which is more than a start needs.
constexpr std::size_t kProbeBytes = std::size_t{1} << 20;
constexpr Seconds kLongestProbeInterval{600};

struct ServeArguments {
  std::string state;
  std::string listen{kDefaultListen};
  std::vector<std::string> host_names;
  std::string kernels;
  std::string every;
  std::string window;
  std::string budget;
  std::string rescan_every = "5m";
  std::optional<std::string> upstream;
  std::string upstream_token_file;
  std::string upstream_every = "1m";
};

std::vector<std::string> host_names(const ServeArguments& arguments) {
  std::array<char, 256> own{};
  gethostname(own.data(), own.size() - 1);
  std::vector<std::string> names = arguments.host_names;
  names.emplace_back(own.data());
  names.push_back(arguments.listen.substr(0, arguments.listen.rfind(':')));
  for (std::string& name : names) name = lowercase(name);
  return names;
}

void allow_many_connections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::min<rlim_t>(
      files.rlim_max, std::max<rlim_t>(files.rlim_cur, 2 * Listener::kMostConnections));
  setrlimit(RLIMIT_NOFILE, &files);
}

UpstreamOptions upstream_options(const std::string& url, const ServeArguments& arguments) {
  if (!parse_url(url)) fail("--upstream: {} is not a URL like https://HOST", quote(url));
  const std::string& file = arguments.upstream_token_file;
  const std::string token(trim(file.empty() ? environment("NDTUNE_UPSTREAM_TOKEN")
                                            : read_file(file, kLargestTokenFile)));
  if (token.empty() ||
      std::ranges::any_of(token, [](unsigned char c) { return !std::isgraph(c); })) {
    fail(
        "--upstream needs that daemon's token, as one word of plain text; name a copy of its file "
        "\"token\" with --upstream-token-file, or set NDTUNE_UPSTREAM_TOKEN");
  }
  return {{url, token}, parse_duration(arguments.upstream_every)};
}

/// Throws Unwritable, or InputError if another process has the folder.
StateLock claim(const std::filesystem::path& state, const std::string& url) {
  try {
    if (auto lock = StateLock::acquire(state)) {
      ensure_token(state);
      lock->announce(url);
      return std::move(*lock);
    }
  } catch (const std::system_error& error) {
    throw Unwritable(error.what());
  }
  const auto other = find_daemon(state);
  fail(Fault::conflict,
       "the state folder {} is in use by another ndtune{}; stop it, or choose another with --state",
       state.string(), other ? " at " + other->url : "");
}

/// Apps still get their answers from a state that cannot be written.
std::unique_ptr<Service> only_reading(const ServiceOptions& wanted, const std::string& trouble) {
  std::error_code ignored;
  if (!std::filesystem::exists(database_file(wanted.state), ignored)) throw Unwritable(trouble);
  auto service =
      std::make_unique<Service>(ServiceOptions{.state = wanted.state, .trouble = trouble});
  spdlog::error("{}. Only lookups are answered until that is mended", trouble);
  return service;
}

/// Whether the state has room for what a start writes, may be written, and has no other owner.
bool seems_writable(const std::filesystem::path& state, bool owned) {
  const std::filesystem::path probe = state / "probe";
  try {
    replace_file(probe, std::string(kProbeBytes, '\0'));
    std::filesystem::remove(probe);
    return access(database_file(state).c_str(), W_OK) == 0 && (owned || StateLock::acquire(state));
  } catch (const std::system_error&) {
    return false;
  }
}

/// Serves until a stop signal, and then returns true. If it can only read, it returns false once
/// the state seems writable, which it checks at every `interval`. Then `listen` has its port.
bool serve(const ServiceOptions& options, const ServeArguments& arguments, std::string& listen,
           Seconds interval) {
  Listener listener(listen);
  listen = listen.substr(0, listen.rfind(':')) + listener.url().substr(listener.url().rfind(':'));
  std::optional<StateLock> lock;
  std::unique_ptr<Service> running;
  bool only_reads = false;
  try {
    lock = claim(options.state, listener.url());
    running = std::make_unique<Service>(options);
  } catch (const Unwritable& error) {
    running = only_reading(options, error.what());
    only_reads = true;
  }
  Service& service = *running;
  HttpFront front(
      [&](const Request& request, bool has_token) { return respond(service, request, has_token); },
      read_token(options.state), host_names(arguments));
  listener.start([&](int socket) { front.serve(socket); });
  spdlog::info("serving {} at {}", options.state.string(), listener.url());
  sd_notify(0, "READY=1");
  bool stopped = false;
  do {
    stopped = await_stop_signal(only_reads ? interval : Seconds(3600));
  } while (!stopped && !(only_reads && seems_writable(options.state, lock.has_value())));
  spdlog::info(stopped ? "stopping" : "starting again, since the state can be written now");
  service.close();
  listener.stop();
  return stopped;
}

void serve_command(const ServeArguments& arguments) {
  hold_stop_signals();
  allow_many_connections();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is no other thread yet
  mallopt(M_ARENA_MAX, kMallocArenas);
  spdlog::set_level(spdlog::level::info);
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S %^%l%$ %v");

  ServiceOptions options{.state = make_state_folder(arguments.state),
                         .role = ServiceOptions::Role::daemon,
                         .rescan_every = parse_duration(arguments.rescan_every)};
  if (!arguments.kernels.empty()) options.kernels = arguments.kernels;
  if (!arguments.budget.empty()) options.budget = parse_duration(arguments.budget);
  if (!arguments.every.empty())
    options.schedule =
        Schedule{.every = parse_interval(arguments.every), .window = Window(arguments.window)};
  if (arguments.upstream) options.upstream = upstream_options(*arguments.upstream, arguments);

  std::string listen = arguments.listen;
  // Each new start drops the open connections, so those that fail come ever more seldom.
  for (Seconds interval{1}; !serve(options, arguments, listen, interval);)
    interval = std::min(2 * interval, kLongestProbeInterval);
}

}  // namespace

void declare_serve(CommandLine& line) {
  Command command = line.add("serve", "Tune what has no current result, and answer lookups");
  auto& arguments = command.runs(serve_command);
  command.add_state(arguments.state);
  command.add("--listen", arguments.listen, "Where to listen")
      .value_name("HOST:PORT")
      .show_default();
  command
      .add("--kernels", arguments.kernels,
           "Register and watch each DIR/*/kernel.json (default: the bundled kernels)")
      .value_name("DIR");
  const Flag every = command
                         .add("--retune-every", arguments.every,
                              "Set the schedule for all kernels, or off (at first: 24h)")
                         .value_name("TIME");
  command
      .add("--retune-window", arguments.window,
           "Start those retunes only between these local times")
      .value_name("HH:MM-HH:MM")
      .needs(every);
  command.add_duration("--budget", arguments.budget,
                       "For each size that the daemon tunes unasked (default: 10s)");
  command
      .add_duration("--rescan-every", arguments.rescan_every,
                    "How often to look for new devices and drivers")
      .show_default();
  command.add("--host-name", arguments.host_names, "Another name by which clients reach this host")
      .value_name("NAME");
  const Flag upstream =
      command.add("--upstream", arguments.upstream, "Share results with this daemon")
          .value_name("URL");
  command
      .add("--upstream-token-file", arguments.upstream_token_file,
           "Holds its token (default: the token is $NDTUNE_UPSTREAM_TOKEN)")
      .value_name("FILE")
      .needs(upstream);
  command.add_duration("--upstream-every", arguments.upstream_every, "How often to ask it")
      .show_default()
      .needs(upstream);
}

}  // namespace ndtune

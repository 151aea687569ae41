#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/remote/daemon_address.h"
#include "server/cli/commands.h"
#include "server/cli/signals.h"
#include "server/http/api.h"
#include "server/http/http_front.h"
#include "server/http/listener.h"
#include "server/store/state_folder.h"
#include "tuner/spec/bytes.h"
#include "tuner/spec/error.h"

namespace ndtune {
namespace {

std::vector<std::string> host_names(const Arguments& arguments) {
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

UpstreamOptions upstream_options(const std::string& url, const Arguments& arguments) {
  if (!parse_url(url)) fail("--upstream: {} is not a URL like https://HOST", quote(url));
  const std::string& file = arguments.upstream_token_file;
  const std::string token(
      trim(file.empty() ? environment("NDTUNE_UPSTREAM_TOKEN") : read_file(file, 4096)));
  if (token.empty() ||
      std::ranges::any_of(token, [](unsigned char c) { return !std::isgraph(c); })) {
    fail(
        "--upstream needs that daemon's token, as one word of plain text; name a copy of its file "
        "\"token\" with --upstream-token-file, or set NDTUNE_UPSTREAM_TOKEN");
  }
  return {{url, token}, parse_duration(arguments.upstream_every)};
}

}  // namespace

void serve_command(const Arguments& arguments) {
  hold_stop_signals();
  allow_many_connections();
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

  const auto lock = StateLock::acquire(options.state);
  if (!lock) {
    const auto other = find_daemon(options.state);
    fail(Fault::conflict,
         "the state folder {} is in use by another ndtune{}; stop it, or choose another with "
         "--state",
         options.state.string(), other ? " at " + other->url : "");
  }
  Listener listener(arguments.listen);
  const std::string token = ensure_token(options.state);
  lock->announce(listener.url());

  Service service(options);
  HttpFront front(
      [&](const Request& request, bool has_token) { return respond(service, request, has_token); },
      token, host_names(arguments));
  listener.start([&](int socket) { front.serve(socket); });
  spdlog::info("serving {} at {}", options.state.string(), listener.url());
  while (!await_stop_signal(Seconds(3600))) {
  }
  spdlog::info("stopping");
  service.scheduler().close();
  listener.stop();
}

}  // namespace ndtune

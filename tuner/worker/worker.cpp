#include "tuner/worker/worker.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "tuner/model/settings.h"
#include "tuner/worker/fixture.h"
#include "tuner/worker/loader.h"
#include "tuner/worker/simulation.h"

namespace ndtune::worker {
namespace {

/// Tuning fills buffers, asks for arguments' types and has static functions, all new in 1.2.
void require_version(const Context& context) {
  const std::string version = context.handle.getInfo<CL_DEVICE_VERSION>();
  if (!version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1")) return;
  throw std::runtime_error(fmt::format(
      "{} has only {}, and tuning needs OpenCL 1.2; with Mesa, use rusticl in place of Clover",
      context.device.name, version.substr(0, version.find(' ', std::size("OpenCL")))));
}

/// What a worker holds between requests. Each member depends on those above it.
class Session {
 public:
  Json handle(const Json& request) {
    try {
      return dispatch(Field(request, "request"));
    } catch (const TrialFailure& failure) {
      return write_verdict(failure.verdict());
    } catch (const cl::Error& error) {
      if (!operations_) return {{"error", describe(error)}};
      if (error.err() == CL_OUT_OF_HOST_MEMORY) return {{"accident", describe(error)}};
      // After a fault the context is undefined.
      const bool too_big =
          error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE || error.err() == CL_INVALID_BUFFER_SIZE;
      return write_verdict({.outcome = too_big ? Outcome::refused : Outcome::crashed,
                            .detail = describe(error),
                            .tainted = true,
                            .cause = too_big ? Cause::uncheckable : Cause::unknown});
    } catch (const std::exception& error) {
      return {{"error", error.what()}};
    }
  }

 private:
  Json dispatch(const Field& request) {
    const std::string& op = request["op"].text();
    if (loader_.empty()) loader_ = open_loader();
    if (op == "loader") return {{"path", loader_}};
    if (op == "enumerate") {
      std::vector<std::string> problems;
      const Json devices = enumerate(problems);
      return {{"devices", devices}, {"problems", problems}};
    }
    if (op == "open") return open(request);
    if (op == "time") return time(request);
    if (op == "simulate") return simulate(request);
    Verdict verdict;
    if (op == "unload") {
      unload();
    } else if (op == "load") {
      load(request);
    } else if (op == "build") {
      programs_->get(config_in(request), size_in(request), form_in(request));
    } else if (op == "establish") {
      verdict = establish(request);
    } else if (op == "warm_up") {
      warm_up();
    } else if (op == "poison_outputs") {
      fixture_for(request).poison_outputs();
    } else if (op == "repeat") {
      verdict = fixture_for(request).repeat();
    } else {
      verdict = fixture_for(request).check(config_in(request), form_in(request));
    }
    return write_verdict(verdict);
  }

  void load(const Field& request) {
    unload();
    package_ = std::make_unique<KernelPackage>(KernelPackage{read_kernel(request["kernel"]), {}});
    for (const auto& [name, content] : request["data"].members())
      package_->data[name] = content.text();
  }

  Json open(const Field& request) {
    load(request);
    if (!context_) {
      context_ = std::make_unique<Context>(
          open_device(static_cast<std::size_t>(request["index"].integer(0))));
      compiler_ = std::make_unique<Compiler>(*context_, request["cache"].text());
    }
    require_version(*context_);
    if (const int width = common_width(package_->kernel.manifest); width != width_) {
      coming_ = {};
      operations_.reset();
      width_ = width;
    }
    programs_ = std::make_unique<Programs>(*compiler_, package_->kernel);
    Json reply = write_verdict({});
    reply["device"] = write_device(context_->device);
    reply["watchdog"] = may_have_watchdog(*context_);
    return reply;
  }

  Fixture& fixture_for(const Field& request) {
    fixture_->set_limit(Seconds(request["limit"].number()));
    return *fixture_;
  }

  /// Another data set for the same size goes into the same buffers.
  Verdict establish(const Field& request) {
    if (!fixture_ || !fixture_->is_for(size_in(request), config_in(request))) {
      fixture_.reset();
      fixture_ = std::make_unique<Fixture>(operations(), *programs_, *package_, size_in(request),
                                           config_in(request));
    }
    return fixture_for(request).load(read_data_set(request["data_set"].json()));
  }

  [[nodiscard]] Json simulate(const Field& request) const {
    return worker::simulate(*package_, {.size = size_in(request),
                                        .config = config_in(request),
                                        .data = read_data_set(request["data_set"].json()),
                                        .limits = read_device(request["device"]).limits,
                                        .limit = Seconds(request["limit"].number()),
                                        .scrutiny = request["scrutiny"].json(),
                                        .optimised = request.flag("optimised")});
  }

  [[nodiscard]] std::unique_ptr<BufferOperations> make_operations() const {
    return std::make_unique<BufferOperations>(*context_, *compiler_, width_);
  }

  BufferOperations& operations() {
    if (!operations_) operations_ = coming_.valid() ? coming_.get() : make_operations();
    return *operations_;
  }

  /// A GPU's driver can do part of that build beside the next one.
  void warm_up() {
    if (context_->device.is_cpu()) {
      operations().warm_up();
    } else if (!operations_ && !coming_.valid()) {
      coming_ = std::async(std::launch::async, &Session::make_operations, this);
    }
  }

  void unload() {
    fixture_.reset();
    programs_.reset();
    package_.reset();
  }

  Json time(const Field& request) {
    std::vector<Config> configs;
    for (const Field& field : request["configs"].items())
      configs.push_back(read_config(field, package_->kernel.manifest));
    Json reply = write_verdict({});
    reply["samples"] =
        fixture_->time(configs, static_cast<std::size_t>(request["rounds"].integer(1)));
    return reply;
  }

  [[nodiscard]] Size size_in(const Field& request) const {
    return read_size(request["size"], package_->kernel.manifest);
  }

  [[nodiscard]] Config config_in(const Field& request) const {
    return read_config(request["config"], package_->kernel.manifest);
  }

  static Programs::Form form_in(const Field& request) {
    const auto form = request.find("form");
    return static_cast<Programs::Form>(form ? form->choice({"plain", "inspected", "mirrored"}) : 0);
  }

  std::string loader_;
  std::unique_ptr<Context> context_;
  std::unique_ptr<Compiler> compiler_;
  int width_ = 0;  ///< that the operations is for
  std::future<std::unique_ptr<BufferOperations>> coming_;
  std::unique_ptr<BufferOperations> operations_;
  std::unique_ptr<KernelPackage> package_;
  std::unique_ptr<Programs> programs_;
  std::unique_ptr<Fixture> fixture_;
};

/// Ends this process, and any linker that its driver started, without running a driver's teardown.
[[noreturn]] void die() {
  if (getpgrp() == getpid()) kill(0, SIGKILL);
  _exit(0);
}

}  // namespace

void serve_supervisor() {
  if (fcntl(kRequestFd, F_SETFD, FD_CLOEXEC) != 0 || fcntl(kReplyFd, F_SETFD, FD_CLOEXEC) != 0)
    _exit(2);
  prctl(PR_SET_NAME, "ndtune-worker");
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);

  // The pipe closes when the supervisor dies, even in the middle of an endless kernel.
  // PR_SET_PDEATHSIG also fires when only the spawning thread ends, so it merely ends a pause.
  prctl(PR_SET_PDEATHSIG, SIGCONT);
  std::thread([] {
    pollfd request{kRequestFd, 0, 0};
    while (poll(&request, 1, -1) != 1) {
    }
    die();
  }).detach();

  const AwaitReady always = [] { return true; };
  Session session;
  while (const auto request = receive_message(kRequestFd, always)) {
    if (!send_message(kReplyFd, session.handle(*request), always)) break;
  }
  die();
}

}  // namespace ndtune::worker

#include "tuner/worker/request_handler.h"

#include <fmt/format.h>

#include <concepts>
#include <stdexcept>

#include "tuner/worker/loader.h"
#include "tuner/worker/macro_probe.h"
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

/// What an earlier request should have set up.
auto& required(const auto& pointer) {
  if (!pointer) throw std::logic_error("a worker got a request before one that it depends on");
  return *pointer;
}

Programs::Form program_form(protocol::Form form) {
  switch (form) {
    case protocol::Form::mirrored:
      return Programs::Form::mirrored;
    case protocol::Form::plain:
      break;
  }
  return Programs::Form::plain;
}

/// After an error from OpenCL the context's state is undefined, so the verdict is tainted.
Verdict verdict_on(const cl::Error& error) {
  const bool too_big =
      error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE || error.err() == CL_INVALID_BUFFER_SIZE;
  return {.outcome = too_big ? Outcome::refused : Outcome::crashed,
          .detail = describe(error),
          .tainted = true,
          .cause = too_big ? Cause::uncheckable : Cause::unknown};
}

/// A failure as a reply of the type `Wanted`, or as a Fault if that type cannot express one.
template <typename Wanted>
protocol::Reply failed_reply(const Verdict& verdict) {
  if constexpr (std::derived_from<Wanted, Verdict>) {
    return Wanted{verdict};
  } else {
    return protocol::Fault{verdict.detail};
  }
}

}  // namespace

template <typename Asked>
protocol::Reply RequestHandler::attempt(const Asked& request) {
  using Wanted = typename Asked::Reply;
  static_assert(std::same_as<decltype(handle(request)), Wanted>);
  try {
    return handle(request);
  } catch (const TrialFailure& failure) {
    return failed_reply<Wanted>(failure.verdict());
  } catch (const cl::Error& error) {
    // Until the buffer operations exist, no kernel has been launched that could be to blame.
    if (!operations_) return protocol::Fault{describe(error)};
    if (error.err() == CL_OUT_OF_HOST_MEMORY)
      return protocol::Fault{.detail = describe(error), .accident = true};
    return failed_reply<Wanted>(verdict_on(error));
  }
}

protocol::Reply RequestHandler::dispatch(const protocol::Request& request) {
  if (loader_.empty()) loader_ = open_loader();
  return std::visit([this](const auto& asked) { return this->attempt(asked); }, request);
}

protocol::LoaderPath RequestHandler::handle(const protocol::FindLoader& /*request*/) {
  return {loader_};
}

protocol::DeviceList RequestHandler::handle(const protocol::Enumerate& /*request*/) {
  return enumerate();
}

void RequestHandler::open_context(const protocol::DeviceChoice& device) {
  if (!context_) {
    context_ = std::make_unique<Context>(open_device(device.index));
    cache_ = std::make_unique<ProgramCache>(*context_, device.cache);
  }
  require_version(*context_);
}

protocol::MacroValues RequestHandler::handle(const protocol::ProbeMacros& request) {
  open_context(request.device);
  return {{}, probe_macros(*context_, *cache_, request.options, request.names)};
}

protocol::OpenedDevice RequestHandler::handle(const protocol::Open& request) {
  handle(protocol::Load{request.package});
  open_context(request.device);
  if (const int width = common_width(package_->kernel.manifest); width != width_) {
    operations_being_built_ = {};
    operations_.reset();
    width_ = width;
  }
  programs_ = std::make_unique<Programs>(*cache_, *package_);
  return {context_->device, may_have_watchdog(*context_)};
}

Verdict RequestHandler::handle(const protocol::Load& request) {
  handle(protocol::Unload{});
  package_ = request.package;
  return {};
}

Verdict RequestHandler::handle(const protocol::Unload& /*request*/) {
  fixture_.reset();
  programs_.reset();
  package_.reset();
  return {};
}

std::unique_ptr<BufferOperations> RequestHandler::make_operations() const {
  return std::make_unique<BufferOperations>(required(context_), required(cache_), width_);
}

BufferOperations& RequestHandler::operations() {
  if (!operations_) {
    operations_ =
        operations_being_built_.valid() ? operations_being_built_.get() : make_operations();
  }
  return *operations_;
}

Verdict RequestHandler::handle(const protocol::WarmUp& /*request*/) {
  if (required(context_).device.is_cpu()) {
    operations().warm_up();
  } else if (!operations_ && !operations_being_built_.valid()) {
    // A GPU's driver can overlap part of this build with that of the next request.
    operations_being_built_ =
        std::async(std::launch::async, &RequestHandler::make_operations, this);
  }
  return {};
}

Verdict RequestHandler::handle(const protocol::Build& request) {
  required(programs_).get(request.config, request.size, program_form(request.form));
  return {};
}

Fixture& RequestHandler::fixture_with(Seconds limit) {
  required(fixture_).set_limit(limit);
  return *fixture_;
}

Verdict RequestHandler::handle(const protocol::Establish& request) {
  // Another data set for the same size goes into the same buffers.
  if (!fixture_ || !fixture_->is_for(request.size, request.reference)) {
    fixture_.reset();
    fixture_ = std::make_unique<Fixture>(operations(), required(programs_), required(package_),
                                         request.size, request.reference);
  }
  return fixture_with(request.limit).load(request.data);
}

Verdict RequestHandler::handle(const protocol::PoisonOutputs& request) {
  fixture_with(request.limit).poison_outputs();
  return {};
}

Verdict RequestHandler::handle(const protocol::Repeat& request) {
  return fixture_with(request.limit).repeat();
}

Verdict RequestHandler::handle(const protocol::Check& request) {
  return fixture_with(request.limit).check(request.config, program_form(request.form));
}

protocol::Samples RequestHandler::handle(const protocol::Time& request) {
  return {{}, required(fixture_).time(request.configs, request.rounds)};
}

protocol::SimulationReport RequestHandler::handle(const protocol::Simulate& request) {
  return simulate(required(package_), request);
}

}  // namespace ndtune::worker

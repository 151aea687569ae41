#pragma once

#include <future>
#include <memory>
#include <string>

#include "tuner/executor/protocol/messages.h"
#include "tuner/worker/fixture.h"
#include "tuner/worker/program_cache.h"

namespace ndtune::worker {

/// Carries out a worker's requests, and holds what lasts between them. Not thread-safe.
class RequestHandler {
 public:
  /// A kernel's failure comes back as a Verdict. Anything else that goes wrong is a Fault, or
  /// throws.
  protocol::Reply dispatch(const protocol::Request& request);

 private:
  template <typename Asked>
  protocol::Reply attempt(const Asked& request);

  // There is one of these for each kind of request, or `dispatch` does not compile.
  protocol::LoaderPath handle(const protocol::FindLoader& request);
  static protocol::DeviceList handle(const protocol::Enumerate& request);
  protocol::MacroValues handle(const protocol::ProbeMacros& request);
  protocol::OpenedDevice handle(const protocol::Open& request);
  Verdict handle(const protocol::Load& request);
  Verdict handle(const protocol::Unload& request);
  Verdict handle(const protocol::WarmUp& request);
  Verdict handle(const protocol::Build& request);
  Verdict handle(const protocol::Establish& request);
  Verdict handle(const protocol::PoisonOutputs& request);
  Verdict handle(const protocol::Repeat& request);
  Verdict handle(const protocol::Check& request);
  protocol::Samples handle(const protocol::Time& request);
  protocol::SimulationReport handle(const protocol::Simulate& request);

  void open_context(const protocol::DeviceChoice& device);
  [[nodiscard]] std::unique_ptr<BufferOperations> make_operations() const;
  BufferOperations& operations();
  Fixture& fixture_with(Seconds limit);

  // Each member may refer to those above it.
  std::string loader_;
  std::unique_ptr<Context> context_;
  std::unique_ptr<ProgramCache> cache_;
  int width_ = 0;  ///< the `common_width` that the buffer operations are built for
  std::future<std::unique_ptr<BufferOperations>> operations_being_built_;
  std::unique_ptr<BufferOperations> operations_;
  protocol::Package package_;
  std::unique_ptr<Programs> programs_;
  std::unique_ptr<Fixture> fixture_;
};

}  // namespace ndtune::worker

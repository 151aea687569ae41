#pragma once

#include <stop_token>

#include "tuner/compiler/kernel_analysis.h"
#include "tuner/executor/worker_pool.h"

namespace ndtune {

/// What the compiler says of a kernel as one device's driver sees it. Its methods are thread-safe.
class DeviceAnalysis {
 public:
  /// Asks the driver for the macros that the source tests, if there are any, and analyses the
  /// kernel with its default params. The kernel must outlive this.
  DeviceAnalysis(const Kernel& kernel, WorkerPool& pool, const Instance& instance,
                 const std::stop_token& stop);

  /// Marks each stage that depends on its group on this device.
  void amend(GroupUse& use) const;
  /// Why the kernel cannot be tuned with these params as its reference. Empty if it can.
  [[nodiscard]] std::string objection(const std::vector<std::int64_t>& params) const;
  [[nodiscard]] const compiler::Rewriting& rewriting() const { return rewriting_; }
  /// Whether that code means the same as the source with these params too.
  [[nodiscard]] bool admits_variants(const std::vector<std::int64_t>& params) const;

 private:
  [[nodiscard]] compiler::Analysis analyse(const std::vector<std::int64_t>& params) const;

  const Kernel& kernel_;
  compiler::TextFacts text_;
  compiler::Dialect dialect_;
  compiler::Analysis usual_;
  compiler::Rewriting rewriting_;
};

}  // namespace ndtune

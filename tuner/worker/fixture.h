#pragma once

#include <map>
#include <vector>

#include "tuner/worker/expectation.h"
#include "tuner/worker/programs.h"

namespace ndtune::worker {

/// A kernel's buffers at one size, and the output that its reference gives there.
/// Every operation throws TrialFailure for an outcome other than ok.
class Fixture {
 public:
  /// Runs the reference. The references must outlive the fixture.
  Fixture(Toolkit& toolkit, Programs& programs, const KernelPackage& package, Size size,
          Config reference);

  /// The reference's first launch.
  [[nodiscard]] const Verdict& baseline() const { return baseline_; }

  /// Makes unwritten outputs show, and finds out whether timed launches need fresh buffers.
  /// This runs the reference on contents that the manifest did not ask for, so it may crash.
  void sharpen();

  /// One launch on restored buffers, compared with the reference.
  Verdict check(const Config& config, Programs::Form form = Programs::Form::plain);

  /// Microseconds per configuration and round. Each round runs all of them, in a rotating order.
  std::vector<std::vector<double>> time(const std::vector<Config>& configs, std::size_t rounds);

 private:
  struct Prepared {
    std::shared_ptr<Program> program;
    Plan plan;
  };
  using Events = std::vector<cl::Event>;

  Prepared prepare(const Config& config, Programs::Form form);
  void set_arguments(cl::Kernel& kernel, const Stage& stage, const Plan& plan);
  void check_kernel_limits(const cl::Kernel& kernel, const Launch& launch) const;
  Events enqueue(const Prepared& prepared);
  Verdict run_on_restored(const Prepared& prepared);
  void judge();
  bool passes();

  Toolkit& toolkit_;
  Programs& programs_;
  const Context& context_;
  const Manifest& manifest_;
  Size size_;
  Config reference_;
  std::map<std::size_t, GuardedBuffer> buffers_;
  std::vector<Expectation> expectations_;
  Verdict baseline_;
  bool repeatable_ = false;  ///< a launch on its own output gives that output again
};

}  // namespace ndtune::worker

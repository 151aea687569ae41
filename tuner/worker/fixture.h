#pragma once

#include <map>
#include <set>
#include <vector>

#include "tuner/worker/expectation.h"
#include "tuner/worker/launching.h"

namespace ndtune::worker {

/// A kernel's buffers at one size, and the output that its reference gives there.
/// Every operation throws TrialFailure for an outcome other than ok.
class Fixture {
 public:
  /// The references must outlive the fixture. `load` comes before all else.
  Fixture(BufferOperations& operations, Programs& programs, const KernelPackage& package, Size size,
          Config reference);

  [[nodiscard]] bool is_for(const Size& size, const Config& reference) const {
    return size == size_ && reference == reference_;
  }
  /// Limits each launch from now on, apart from timed ones.
  void set_limit(Seconds limit) { limit_ = limit; }

  /// Fills the buffers, and runs the reference to see what is right.
  Verdict load(const DataSet& data);

  /// Starts outputs with wrong values, so that an element that is never written shows. Also finds
  /// out whether timed launches need fresh buffers. This runs the reference on contents that the
  /// manifest did not ask for, so it may crash.
  void poison_outputs();

  /// One launch on restored buffers, compared with the reference.
  Verdict check(const Config& config, Programs::Form form = Programs::Form::plain);
  /// A check of the reference with other values around its buffers. If its output changes, this
  /// finds out whether that comes from a read out of bounds.
  Verdict repeat();

  /// Microseconds per configuration and round. Each round runs all of them, in a rotating order.
  std::vector<std::vector<double>> time(const std::vector<Config>& configs, std::size_t rounds);

 private:
  struct Prepared {
    std::shared_ptr<Program> program;
    Plan plan;
  };

  Prepared prepare(const Config& config, Programs::Form form);
  Events enqueue(const Prepared& prepared);
  Verdict run_on_restored(const Prepared& prepared);
  void expect_what_it_left(const DataSet& data, bool with_files);
  void judge();
  bool passes();
  [[nodiscard]] Verdict naming_free_order(Verdict failure) const;
  void blame_a_stray_read(const Prepared& reference);

  BufferOperations& operations_;
  Programs& programs_;
  const Context& context_;
  const KernelPackage& package_;
  Manifest manifest_;  ///< its arguments are those of the current data set
  Size size_;
  Config reference_;
  Seconds limit_{0};
  LaunchTimer timer_;
  std::map<std::size_t, GuardedBuffer> buffers_;
  std::set<std::size_t> written_;  ///< the buffers that the reference has been seen to change
  std::vector<Expectation> expectations_;
  bool repeatable_ = false;  ///< a launch on its own output gives that output again
};

}  // namespace ndtune::worker

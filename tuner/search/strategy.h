#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "tuner/search/space.h"

namespace ndtune {

/// Which programs a proposal may use.
enum class Lane : std::uint8_t {
  any,
  new_program,    ///< for an idle builder: one that no earlier proposal uses
  built_program,  ///< for an idle device: one that some observed point uses
};

/// Chooses what to try. Several proposals may be outstanding, and none is made twice.
class Strategy {
 public:
  Strategy() = default;
  Strategy(const Strategy&) = delete;
  Strategy& operator=(const Strategy&) = delete;
  virtual ~Strategy() = default;

  /// Nothing if the lane has no point worth trying now.
  virtual std::optional<Point> propose(Lane lane) = 0;
  /// A time in any unit, or nothing for a failure. The point need not have been proposed.
  virtual void observe(const Point& point, std::optional<double> time) = 0;
  /// Whether more search is unlikely to pay.
  [[nodiscard]] virtual bool settled() const = 0;
};

/// Times from another size, device, driver or kernel version, with nothing for a failure.
using Prior = std::vector<std::pair<Point, std::optional<double>>>;

/// The constants of the guided search that were chosen by trying them on recorded spaces.
/// bench/held_out.cpp shows how they fare on kernels that had no say in the choice.
struct ModelSettings {
  float power_of_two_bonus = 0.1F;  ///< expected gain per value that is one, in best speeds
  float additive = 1.5F;            ///< the variance of effects that add up over features
  float logarithmic = 0.7F;         ///< how far a value's place follows its logarithm, not its rank
  float flag_weight = 0.25F;        ///< how much a two-valued axis is first thought to matter
  float noise = 0.003F;
  float prior_slope = 3;     ///< the variance of how strongly speeds follow the priors'
  float patience = 6;        ///< trials without improvement per axis, before stopping
  float least_gain = 0.01F;  ///< what counts as an improvement
};

/// Every point, program by program.
std::unique_ptr<Strategy> exhaustive_search(Space space);

/// The default: a model of speed that starts from the priors. See docs/search.md.
std::unique_ptr<Strategy> guided_search(Space space, const std::vector<Prior>& priors,
                                        std::uint32_t seed, const ModelSettings& settings = {});

/// The values of the axes that need a build, which name a point's program.
Point program_of(const Point& point, const std::vector<Axis>& axes);

}  // namespace ndtune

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

/// Every point, program by program.
std::unique_ptr<Strategy> exhaustive_search(Space space);

/// The default: a model of speed that starts from the priors. See docs/search.md.
std::unique_ptr<Strategy> guided_search(Space space, const std::vector<Prior>& priors,
                                        std::uint32_t seed);

/// The values of the axes that need a build, which name a point's program.
Point program_of(const Point& point, const std::vector<Axis>& axes);

}  // namespace ndtune

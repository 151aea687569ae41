#pragma once

#include <map>
#include <span>
#include <vector>

#include "tuner/search/gaussian_process.h"
#include "tuner/search/strategy.h"

namespace ndtune {

/// Turns points into the features that the model sees, each roughly within [0, 1]: the place of
/// each value on its axis, whether it is a power of two, what the space says of the point, and last
/// the point's relative speed in each prior.
class Encoder {
 public:
  /// The space must outlive the encoder.
  Encoder(const Space& space, const std::vector<Prior>& priors, const ModelSettings& settings);

  [[nodiscard]] Features encode(std::span<const Point> points) const;
  /// The covariance to assume before anything is measured.
  [[nodiscard]] Covariance usual() const;
  /// What relative speed to expect before anything is measured, up to a constant: the priors' mean,
  /// or without them a bonus for powers of two.
  [[nodiscard]] Eigen::ArrayXf trend(const Features& rows) const;
  /// How far each row's values are from the middle of their axes.
  [[nodiscard]] Eigen::ArrayXf eccentricity(const Features& rows) const;
  [[nodiscard]] Eigen::Index priors() const { return static_cast<Eigen::Index>(speeds_.size()); }

 private:
  using Speeds = std::map<Point, float>;
  enum class Kind : std::uint8_t { place, flag, power_of_two, description };
  struct Column {
    std::size_t source;  ///< an index into `raw`
    Kind kind;
    double low, range;
  };

  [[nodiscard]] double place(std::int64_t value, const Axis& axis) const;
  [[nodiscard]] std::vector<double> raw(const Point& point) const;
  [[nodiscard]] Features encode_values(std::span<const Point> points) const;
  [[nodiscard]] Covariance usual_for_values() const;
  [[nodiscard]] Eigen::VectorXf speeds_at(const Speeds& speeds, std::span<const Point> points,
                                          const Features& rows) const;

  const Space& space_;
  ModelSettings settings_;
  std::vector<Column> columns_;
  std::vector<Speeds> speeds_;
};

}  // namespace ndtune

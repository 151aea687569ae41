#pragma once

#include <Eigen/Core>

#include <optional>
#include <vector>

namespace ndtune {

/// A row per candidate, a column per feature.
using Features = Eigen::MatrixXf;

/// The covariance of two candidates: Matérn 3/2 over weighted features, plus a constant for the
/// unknown mean, plus a term per feature for effects that add up, plus a plane over the last
/// `linear` features.
struct Covariance {
  Eigen::VectorXf weights;  ///< one over the length scale of each feature
  float additive = 0;
  Eigen::Index linear = 0;
  float slope = 0;
  float noise = 1e-2F;

  /// Between each row of `rows` and one candidate.
  [[nodiscard]] Eigen::VectorXf between(const Features& rows,
                                        const Eigen::RowVectorXf& other) const;
  [[nodiscard]] Eigen::ArrayXf variances(const Features& rows) const;

  /// Moves the weights and the noise towards those that best explain `values` at `rows`, held
  /// near `usual` while there is little to go by.
  void fit(const Features& rows, const Eigen::VectorXf& values, const Covariance& usual);
};

/// A Gaussian process over a finite, growing set of candidates. Choosing one more candidate and
/// predicting all of them each take time proportional to candidates times chosen.
class GaussianProcess {
 public:
  GaussianProcess(Features candidates, Covariance covariance);

  /// Makes a candidate one whose value is, or will be, known.
  void choose(Eigen::Index candidate);
  void add_candidates(const Features& rows);
  /// Starts over with another covariance, keeping what has been chosen.
  void reset(Covariance covariance);

  struct Prediction {
    Eigen::ArrayXf mean;
    Eigen::ArrayXf deviation;
  };
  /// `values` follow the order of choosing. One that is not in yet is taken to be as predicted, so
  /// that a batch spreads out.
  [[nodiscard]] Prediction predict(const std::vector<std::optional<float>>& values) const;

  [[nodiscard]] const Features& candidates() const { return candidates_; }
  [[nodiscard]] const Covariance& covariance() const { return covariance_; }
  [[nodiscard]] const std::vector<Eigen::Index>& chosen() const { return chosen_; }

 private:
  /// The rows of `projections_` for any candidates.
  [[nodiscard]] Eigen::MatrixXf project(const Features& rows) const;

  Features candidates_;
  Covariance covariance_;
  std::vector<Eigen::Index> chosen_;
  Eigen::MatrixXf factor_;       ///< L, the Cholesky factor of the chosen ones' covariance
  Eigen::MatrixXf projections_;  ///< a row of L⁻¹k per candidate; spare columns follow
  Eigen::ArrayXf variance_;
};

}  // namespace ndtune

#include "tuner/search/gaussian_process.h"

#include <Eigen/Cholesky>

#include <cmath>

namespace ndtune {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;
using Eigen::MatrixXf;
using Eigen::VectorXf;

constexpr float kMeanVariance = 1;

/// √3 times the weighted distance from each row to `other`.
ArrayXf scaled_distances(const Features& rows, const Eigen::RowVectorXf& other,
                         const VectorXf& weights) {
  ArrayXf squares = ArrayXf::Zero(rows.rows());
  for (Index d = 0; d < rows.cols(); ++d)
    squares += ((rows.col(d).array() - other[d]) * weights[d]).square();
  return (3 * squares).sqrt();
}

MatrixXf gram(const Covariance& covariance, const Features& rows) {
  MatrixXf matrix(rows.rows(), rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) matrix.col(i) = covariance.between(rows, rows.row(i));
  matrix.diagonal().array() += covariance.noise;
  return matrix;
}

}  // namespace

VectorXf Covariance::between(const Features& rows, const Eigen::RowVectorXf& other) const {
  const ArrayXf distance = scaled_distances(rows, other, weights);
  ArrayXf result = (1 + distance) * (-distance).exp() + kMeanVariance;
  const float share = additive / static_cast<float>(rows.cols());
  for (Index d = 0; d < rows.cols(); ++d)
    result += share * (1 - (rows.col(d).array() - other[d]).abs().min(1.0F));
  for (Index d = rows.cols() - linear; d < rows.cols(); ++d)
    result += slope * other[d] * rows.col(d).array();
  return result;
}

ArrayXf Covariance::variances(const Features& rows) const {
  return 1 + kMeanVariance + (rows.cols() > 0 ? additive : 0) +
         slope * rows.rightCols(linear).array().square().rowwise().sum();
}

void Covariance::fit(const Features& rows, const VectorXf& values, const Covariance& usual) {
  // Resilient gradient ascent on the log posterior of the logarithms, with the scale of the values
  // solved for at each step.
  constexpr int kSteps = 10;
  constexpr float kPriorPrecision = 1;
  const Index count = rows.rows();
  const Index features = rows.cols();
  ArrayXf logs(features + 1);
  logs << weights.array().log(), std::log(noise);
  ArrayXf centre(features + 1);
  centre << usual.weights.array().log(), std::log(usual.noise);
  ArrayXf steps = ArrayXf::Constant(features + 1, 0.2F);
  ArrayXf previous = ArrayXf::Zero(features + 1);

  for (int step = 0; step < kSteps; ++step) {
    const MatrixXf inverse = gram(*this, rows).llt().solve(MatrixXf::Identity(count, count));
    const VectorXf alpha = inverse * values;
    const float scale = std::max(values.dot(alpha) / static_cast<float>(count), 1e-12F);
    ArrayXf gradient = -kPriorPrecision * (logs - centre);
    for (Index i = 0; i < count; ++i) {
      const ArrayXf residual = alpha.array() * (alpha[i] / scale) - inverse.col(i).array();
      const ArrayXf pull = -1.5F * residual * (-scaled_distances(rows, rows.row(i), weights)).exp();
      for (Index d = 0; d < features; ++d) {
        gradient[d] +=
            weights[d] * weights[d] * (pull * (rows.col(d).array() - rows(i, d)).square()).sum();
      }
      gradient[features] += 0.5F * noise * residual[i];
    }
    if (!gradient.allFinite()) return;
    steps *= (gradient * previous < 0).select(ArrayXf::Constant(features + 1, 0.5F), 1.2F);
    logs += steps * gradient.sign();
    previous = gradient;
    weights = logs.head(features).exp();
    noise = std::max(std::exp(logs[features]), 1e-3F);  // single precision needs the floor
  }
}

GaussianProcess::GaussianProcess(Features candidates, Covariance covariance)
    : candidates_(std::move(candidates)) {
  reset(std::move(covariance));
}

MatrixXf GaussianProcess::project(const Features& rows) const {
  const auto count = static_cast<Index>(chosen_.size());
  MatrixXf result(rows.rows(), count);
  for (Index i = 0; i < count; ++i) {
    result.col(i) =
        covariance_.between(rows, candidates_.row(chosen_[static_cast<std::size_t>(i)]));
  }
  if (count > 0) {
    factor_.topLeftCorner(count, count)
        .transpose()
        .triangularView<Eigen::Upper>()
        .solveInPlace<Eigen::OnTheRight>(result);
  }
  return result;
}

void GaussianProcess::reset(Covariance covariance) {
  covariance_ = std::move(covariance);
  factor_ = gram(covariance_, candidates_(chosen_, Eigen::all)).llt().matrixL();
  projections_ = project(candidates_);
  variance_ = covariance_.variances(candidates_) - projections_.array().square().rowwise().sum();
}

void GaussianProcess::add_candidates(const Features& rows) {
  const MatrixXf projected = project(rows);
  const Index total = candidates_.rows() + rows.rows();
  candidates_.conservativeResize(total, Eigen::NoChange);
  candidates_.bottomRows(rows.rows()) = rows;
  projections_.conservativeResize(total, Eigen::NoChange);
  projections_.bottomLeftCorner(rows.rows(), projected.cols()) = projected;
  variance_.conservativeResize(total);
  variance_.tail(rows.rows()) =
      covariance_.variances(rows) - projected.array().square().rowwise().sum();
}

void GaussianProcess::choose(Index candidate) {
  constexpr Index kSpare = 32;
  const auto count = static_cast<Index>(chosen_.size());
  if (projections_.cols() == count) {
    projections_.conservativeResize(Eigen::NoChange, count + kSpare);
    factor_.conservativeResizeLike(MatrixXf::Zero(count + kSpare, count + kSpare));
  }
  const VectorXf known = projections_.row(candidate).head(count);
  const float pivot = std::sqrt(std::max(variance_[candidate], 0.0F) + covariance_.noise);
  factor_.row(count).head(count) = known;
  factor_(count, count) = pivot;
  VectorXf column = covariance_.between(candidates_, candidates_.row(candidate));
  column.noalias() -= projections_.leftCols(count) * known;
  projections_.col(count) = column / pivot;
  variance_ -= projections_.col(count).array().square();
  chosen_.push_back(candidate);
}

GaussianProcess::Prediction GaussianProcess::predict(
    const std::vector<std::optional<float>>& values) const {
  const auto count = static_cast<Index>(values.size());
  VectorXf surprises = VectorXf::Zero(count);
  float known = 0;
  for (Index i = 0; i < count; ++i) {
    if (const auto& value = values[static_cast<std::size_t>(i)]) {
      surprises[i] = (*value - factor_.row(i).head(i).dot(surprises.head(i))) / factor_(i, i);
      ++known;
    }
  }
  // The scale of the values is the one under which the surprises are as large as expected.
  const float scale = (surprises.squaredNorm() + 0.05F) / (known + 1);
  return {(projections_.leftCols(count) * surprises).array(),
          (variance_.max(1e-6F) * scale).sqrt()};
}

}  // namespace ndtune

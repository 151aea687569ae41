#include <deque>
#include <map>
#include <set>

#include "tuner/search/strategy.h"

namespace ndtune {
namespace {

class ExhaustiveSearch final : public Strategy {
 public:
  explicit ExhaustiveSearch(Space space) : axes_(std::move(space.axes)) {
    for (Point& point : space.points)
      unbuilt_[program_of(point, axes_)].push_back(std::move(point));
  }

  std::optional<Point> propose(Lane lane) override {
    if (lane != Lane::new_program) {
      if (auto point = take(built_, built_)) return point;
    }
    if (lane == Lane::any) {
      if (auto point = take(building_, building_)) return point;
    }
    return lane == Lane::built_program ? std::nullopt : take(unbuilt_, building_);
  }

  void observe(const Point& point, std::optional<double> /*time*/) override {
    seen_.insert(point);
    const Point program = program_of(point, axes_);
    built_.insert(unbuilt_.extract(program));
    built_.insert(building_.extract(program));
  }

  [[nodiscard]] bool settled() const override { return false; }

 private:
  using Queues = std::map<Point, std::deque<Point>>;

  /// The next point in `from`. The rest of its program moves to `to`.
  std::optional<Point> take(Queues& from, Queues& to) {
    while (!from.empty()) {
      auto program = from.extract(from.begin());
      std::deque<Point>& points = program.mapped();
      while (!points.empty() && seen_.contains(points.front())) points.pop_front();
      if (points.empty()) continue;
      Point point = std::move(points.front());
      points.pop_front();
      to.insert(std::move(program));
      return point;
    }
    return std::nullopt;
  }

  std::vector<Axis> axes_;
  Queues unbuilt_, building_, built_;
  std::set<Point> seen_;
};

}  // namespace

Point program_of(const Point& point, const std::vector<Axis>& axes) {
  Point program;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].rebuilds) program.push_back(point[i]);
  }
  return program;
}

std::unique_ptr<Strategy> exhaustive_search(Space space) {
  return std::make_unique<ExhaustiveSearch>(std::move(space));
}

}  // namespace ndtune

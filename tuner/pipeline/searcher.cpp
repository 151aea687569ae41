#include "tuner/pipeline/searcher.h"

#include <algorithm>
#include <future>
#include <utility>

#include "tuner/pipeline/finals.h"
#include "tuner/pipeline/launch_limit.h"
#include "tuner/pipeline/margins.h"
#include "tuner/search/kernel_space.h"
#include "tuner/search/variant_space.h"

namespace ndtune {
namespace {

/// The own source's share of the time for searching, where there are variants too.
constexpr double kOwnSourceShare = 0.4;
/// However much is spent already, the time for searching is one such part of the budget at the
/// start, and one such part when the variants begin.
constexpr double kLeastSearchParts = 3;
constexpr double kLeastVariantParts = 6;
/// Where trials are cheap beside the set-up, a few more cost nothing that anyone would notice. So
/// the search does not settle within this share of the set-up's time.
constexpr double kLeastShareOfSetUp = 0.25;
/// Most axes of the variants describe one choice, of a dimension and a factor, so each earns less
/// patience than a param does.
constexpr float kVariantPatience = 0.5F;

}  // namespace

bool Searcher::tries_all() const {
  return evaluator_.request().exhaustive || !evaluator_.request().candidates.empty();
}

std::vector<Prior> Searcher::priors(const Coordinates& coordinates) const {
  std::vector<Prior> found;
  for (const std::vector<Trial>& earlier : evaluator_.request().priors) {
    if (Prior prior = observations(earlier, coordinates); !prior.empty())
      found.push_back(std::move(prior));
  }
  return found;
}

Search Searcher::plan() const {
  const RunRequest& request = evaluator_.request();
  const Device& device = evaluator_.device();
  Space space =
      request.candidates.empty()
          ? shard_of(kernel_space(constrained_, device.limits, request.size, request.exhaustive),
                     request.shard)
          : listed_space(constrained_, device.limits, request.size, request.candidates);
  const Coordinates coordinates = kernel_coordinates(evaluator_.manifest());
  return {tries_all() ? exhaustive_search(std::move(space))
                      : guided_search(std::move(space), priors(coordinates), request.seed,
                                      margins_for(device).search),
          coordinates};
}

void Searcher::plan_while_device_starts() {
  auto planning = std::async(std::launch::async, &Searcher::plan, this);
  evaluator_.executor().prepare(evaluator_.request().size, evaluator_.reference());
  Search& search = planned_.emplace(planning.get());
  if (evaluator_.trials().empty()) feed_builders(evaluator_.executor(), search);
}

void Searcher::narrow(const std::string& constraint) {
  evaluator_.executor().abandon_builds();
  planned_.reset();
  constrained_.constraints.push_back(Expression::parse(constraint, constrained_.variables()));
}

bool Searcher::allows(const Config& config) const {
  return plan_launch(constrained_, evaluator_.device().limits, evaluator_.request().size, config)
      .has_value();
}

/// Verifying a winner takes about as long as the set-up did.
Seconds Searcher::time_left(int winners) const {
  return evaluator_.request().budget - elapsed() -
         winners * (set_up_ + race_rules(evaluator_).allowance);
}

void Searcher::search_own_source() {
  const RunRequest& request = evaluator_.request();
  Search search = planned_ ? std::move(*planned_) : plan();
  set_up_ = elapsed();
  const double share = request.variants.source == kOwnSource || tries_all() ? 1 : kOwnSourceShare;
  evaluator_.explore(std::move(search), kLeastShareOfSetUp * set_up_,
                     share * std::max(time_left(1), request.budget / kLeastSearchParts));
}

bool Searcher::has_time_for_variants() const {
  return can_afford_variants(evaluator_, evaluator_.request().budget - elapsed());
}

void Searcher::search_variants(const std::vector<std::int64_t>& params) {
  const RunRequest& request = evaluator_.request();
  VariantSpace variants(evaluator_.manifest(), evaluator_.device(), request.size, params,
                        request.variants.source);
  if (variants.space.points.empty()) return;
  std::vector<Prior> known = priors(variants.coordinates);
  if (known.empty()) {
    std::vector<Trial> own;
    own.reserve(evaluator_.trials().size());
    for (const auto& [config, trial] : evaluator_.trials()) own.push_back(trial);
    known.push_back(variants.guess_from(own));
  }
  ModelSettings settings = margins_for(evaluator_.device()).search;
  settings.patience *= kVariantPatience;
  evaluator_.explore({guided_search(std::move(variants.space), known, request.seed, settings),
                      variants.coordinates},
                     Seconds(0), std::max(time_left(2), request.budget / kLeastVariantParts));
}

}  // namespace ndtune

// Leave-one-kernel-out figures for the search's constants. For each kernel, it picks the settings
// that do best on all other kernels, and scores them on that one.
//
// Usage: held_out FOLDER [SEEDS], where FOLDER holds unpacked KERNEL__DEVICE.csv files.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <numeric>

#include "tuner/base/bytes.h"
#include "tuner/base/text.h"
#include "tuner/search/recorded_space.h"

namespace ndtune {
namespace {

constexpr int kMostEvaluations = 300;

using Family = std::vector<RecordedSpace>;

/// The shipped settings, each constant changed alone, and none of the assumptions at all.
std::vector<ModelSettings> candidates() {
  std::vector<ModelSettings> list(1);
  const auto vary = [&](float ModelSettings::* constant, std::initializer_list<float> values) {
    for (const float value : values) list.emplace_back().*constant = value;
  };
  vary(&ModelSettings::power_of_two_bonus, {0, 0.3F});
  vary(&ModelSettings::additive, {0, 4});
  vary(&ModelSettings::logarithmic, {0, 1});
  vary(&ModelSettings::flag_weight, {1});
  vary(&ModelSettings::noise, {0.03F});
  vary(&ModelSettings::prior_slope, {20});
  list.push_back(
      {.power_of_two_bonus = 0, .additive = 0, .logarithmic = 0, .flag_weight = 1, .noise = 0.01F});
  return list;
}

double median_evaluations(const RecordedSpace& recorded, const std::vector<Prior>& priors,
                          const ModelSettings& settings, std::uint32_t seeds) {
  const std::map<Point, std::optional<double>> times(recorded.rows.begin(), recorded.rows.end());
  double best = HUGE_VAL;
  for (const auto& [point, time] : times) best = std::min(best, time.value_or(HUGE_VAL));
  std::vector<int> counts;
  for (std::uint32_t seed = 1; seed <= seeds; ++seed) {
    const auto search = guided_search(recorded.space(), priors, seed, settings);
    int& count = counts.emplace_back(0);
    while (const auto point = search->propose(Lane::any)) {
      if (++count == kMostEvaluations || times.at(*point).value_or(HUGE_VAL) <= 1.05 * best) break;
      search->observe(*point, times.at(*point));
    }
  }
  std::ranges::sort(counts);
  return counts[counts.size() / 2];
}

/// The mean logarithm of the medians.
double score(const Family& family, bool with_priors, const ModelSettings& settings,
             std::uint32_t seeds) {
  double sum = 0;
  for (const RecordedSpace& recorded : family) {
    std::vector<Prior> priors;
    for (const RecordedSpace& other : family) {
      if (with_priors && &other != &recorded && other.names == recorded.names)
        priors.push_back(other.rows);
    }
    sum += std::log(median_evaluations(recorded, priors, settings, priors.empty() ? seeds : 3));
  }
  return sum / static_cast<double>(family.size());
}

void report(const std::map<std::string, Family>& families, bool with_priors, std::uint32_t seeds) {
  const std::vector<ModelSettings> list = candidates();
  std::map<std::string, std::vector<double>> scores;
  std::vector<double> totals(list.size());
  for (const auto& [kernel, family] : families) {
    for (std::size_t i = 0; i < list.size() && (!with_priors || family.size() > 1); ++i) {
      totals[i] += scores[kernel].emplace_back(score(family, with_priors, list[i], seeds));
    }
  }
  fmt::print(
      "\n| kernel, {} | spaces | shipped | held out | no assumptions |\n|---|---|---|---|---|\n",
      with_priors ? "with priors" : "cold");
  for (const auto& [kernel, own] : scores) {
    std::vector<double> others(list.size());
    std::ranges::transform(totals, own, others.begin(), std::minus{});
    const auto chosen = static_cast<std::size_t>(std::ranges::min_element(others) - others.begin());
    fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.1f} |\n", kernel, families.at(kernel).size(),
               std::exp(own.front()), std::exp(own[chosen]), std::exp(own.back()));
  }
}

}  // namespace
}  // namespace ndtune

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("usage: held_out FOLDER [SEEDS]");
  std::map<std::string, ndtune::Family> families;
  for (const auto& file : std::filesystem::directory_iterator(argv[1])) {
    const std::string name = file.path().filename();
    if (!name.ends_with(".csv") || name.find("__") == std::string::npos) continue;
    // Versions of one kernel, such as blur and blur_tiled, are left out together.
    families[name.substr(0, name.find('_'))].push_back(
        ndtune::RecordedSpace::parse(ndtune::read_file(file.path(), SIZE_MAX), name));
  }
  const auto seeds =
      static_cast<std::uint32_t>(ndtune::parse_integer(argc > 2 ? argv[2] : "").value_or(25));
  for (const bool with_priors : {false, true}) ndtune::report(families, with_priors, seeds);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}

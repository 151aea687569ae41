#include "server/store/prior_rows.h"

#include <algorithm>
#include <cmath>

#include "server/store/trial_rows.h"
#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/exchange/archive.h"
#include "tuner/lookup/answer.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

constexpr std::size_t kMostPriors = 4;
/// Each query offers at most this many searches, so that a long history does not slow a job's
/// start.
constexpr std::int64_t kMostPriorsRanked = 256;

/// A search that could serve as a prior. The most informative sorts first.
struct Candidate {
  bool nameless = false;
  bool other_device = false;
  double distance = 0;
  bool foreign = false;
  bool other_version = false;
  std::int64_t age = 0;  ///< minus its rowid

  auto operator<=>(const Candidate&) const = default;
};

std::vector<Candidate> find_candidates(Sql& sql, const Kernel& kernel, const Device& device,
                                       const Size& size) {
  const Manifest& manifest = kernel.manifest;
  std::vector<Candidate> candidates;
  auto own = select(sql, R"(
    SELECT device != ?1, version != ?2, size, imported_trials.rowid FROM kernel_versions
      JOIN imported_trials USING (version) JOIN best USING (version, device, size)
      JOIN devices ON devices.id = device
      WHERE name = ?3 AND search IS NULL AND devices.description ->> 'type' = ?4
      ORDER BY 1, 2, 4 DESC LIMIT ?5)",
                    device.id, kernel.version, manifest.name, device.type, kMostPriorsRanked);
  while (own.executeStep()) {
    try {
      candidates.push_back(
          {.other_device = own.getColumn(0).getInt() != 0,
           .distance = size_distance(size, parse_size(own.getColumn(2).getText(), manifest)),
           .other_version = own.getColumn(1).getInt() != 0,
           .age = -own.getColumn(3).getInt64()});
    } catch (const InputError&) {
      // Another version's sizes may mean nothing to this one.
    }
  }
  auto foreign =
      select(sql,
             "SELECT kernel = '', device != ?1, size, id FROM foreign_priors "
             "WHERE kernel IN (?2, ?3, '') ORDER BY 1, 2, 4 DESC LIMIT ?4",
             device.name, manifest.name, manifest.stages.front().entry, kMostPriorsRanked);
  while (foreign.executeStep()) {
    const auto other = json_column(foreign, 2).get<Size>();
    candidates.push_back(
        {.nameless = foreign.getColumn(0).getInt() != 0,
         .other_device = foreign.getColumn(1).getInt() != 0,
         .distance = other.size() == size.size() ? size_distance(size, other) : HUGE_VAL,
         .foreign = true,
         .age = -foreign.getColumn(3).getInt64()});
  }
  std::ranges::sort(candidates);
  return candidates;
}

std::vector<Trial> load_candidate(Sql& sql, const Candidate& candidate, const Manifest& manifest) {
  auto row = select(sql,
                    candidate.foreign ? "SELECT prior FROM foreign_priors WHERE id = ?"
                                      : "SELECT trials FROM imported_trials WHERE rowid = ?",
                    -candidate.age);
  row.executeStep();
  const Json json = json_column(row, 0);
  const Field field(json, "a stored prior");
  try {
    return candidate.foreign ? read_prior(field).as_trials(manifest) : read_trials(field, manifest);
  } catch (const InputError&) {
    return {};  // another version's params may mean nothing to this one
  }
}

}  // namespace

bool save_prior(Sql& sql, const ForeignPrior& prior) {
  const std::string text = dump_json(write_prior(prior));
  return execute(sql,
                 "INSERT OR IGNORE INTO foreign_priors (hash, kernel, device, size, prior) "
                 "VALUES (?, ?, ?, ?, ?)",
                 sha256(text), prior.kernel, prior.device, dump_json(prior.size), text) > 0;
}

Json next_prior(Sql& sql, std::int64_t after, const Manifest* kernel) {
  auto row = select(sql,
                    "SELECT id, prior FROM foreign_priors "
                    "WHERE id > ?1 AND (?2 = '' OR kernel IN (?2, ?3)) ORDER BY id LIMIT 1",
                    after, kernel != nullptr ? kernel->name : "",
                    kernel != nullptr ? kernel->stages.front().entry : "");
  if (!row.executeStep()) return nullptr;
  Json json = json_column(row, 1);
  json["id"] = row.getColumn(0).getInt64();
  return json;
}

std::vector<std::vector<Trial>> load_imported_priors(Sql& sql, const Kernel& kernel,
                                                     const Device& device, const Size& size) {
  std::vector<std::vector<Trial>> priors;
  for (const Candidate& candidate : find_candidates(sql, kernel, device, size)) {
    if (priors.size() == kMostPriors) break;
    std::vector<Trial> trials = load_candidate(sql, candidate, kernel.manifest);
    std::erase_if(trials, [](const Trial& trial) { return trial.ok() && trial.time_us <= 0; });
    if (!trials.empty()) priors.push_back(std::move(trials));
  }
  return priors;
}

std::vector<std::vector<Trial>> load_priors(Sql& sql, const Kernel& kernel, const Device& device,
                                            const Size& size) {
  constexpr std::int64_t kMostTrials = 4096;
  // Sorted by: another device, another version, distance. Then the job and its size.
  std::vector<std::tuple<bool, bool, double, std::int64_t, Size>> searches;
  auto row =
      select(sql, R"(
    SELECT best.device != ?1, best.version != ?2, search, size FROM kernel_versions
      JOIN best USING (version) JOIN devices ON devices.id = best.device
      WHERE name = ?3 AND search IS NOT NULL AND devices.description ->> 'type' = ?4
      ORDER BY search DESC LIMIT ?5)",
             device.id, kernel.version, kernel.manifest.name, device.type, kMostPriorsRanked);
  // Another version's sizes or params may mean nothing to this one.
  const auto if_readable = [](const auto& read) {
    try {
      read();
    } catch (const InputError&) {
      // Then it is no prior.
    }
  };
  while (row.executeStep()) {
    if_readable([&] {
      const Size other = parse_size(row.getColumn(3).getText(), kernel.manifest);
      searches.emplace_back(row.getColumn(0).getInt(), row.getColumn(1).getInt(),
                            size_distance(size, other), -row.getColumn(2).getInt64(), other);
    });
  }
  std::ranges::sort(searches);
  std::vector<std::vector<Trial>> priors;
  for (const auto& search : searches) {
    if (priors.size() == kMostPriors) break;
    const TrialRows rows(-std::get<3>(search), kernel.manifest, std::get<4>(search));
    if_readable([&] { priors.push_back(rows.load(sql, 0, kMostTrials)); });
  }
  return priors;
}

}  // namespace ndtune

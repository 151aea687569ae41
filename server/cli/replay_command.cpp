#include <fmt/format.h>

#include <map>

#include "server/cli/commands.h"
#include "tuner/base/bytes.h"
#include "tuner/search/recorded_space.h"

namespace ndtune {

void replay_command(const Arguments& arguments) {
  constexpr std::size_t kLargestFile = std::size_t{256} << 20;
  const auto load = [](const std::string& file) {
    return RecordedSpace::parse(read_file(file, kLargestFile), file);
  };
  const RecordedSpace recorded = load(arguments.space);
  std::vector<Prior> priors;
  priors.reserve(arguments.priors.size());
  for (const std::string& file : arguments.priors)
    priors.push_back(load(file).as_prior_for(recorded.names, file));
  std::map<Point, std::size_t> rows;
  for (std::size_t row = 0; row < recorded.rows.size(); ++row)
    rows.emplace(recorded.rows[row].first, row);

  const auto search = guided_search(recorded.space(), priors, arguments.seed);
  for (std::size_t done = 0;
       arguments.evaluations ? done < *arguments.evaluations : !search->settled(); ++done) {
    const auto point = search->propose(Lane::any);
    if (!point) break;
    const std::size_t row = rows.at(*point);
    fmt::print("{}\n", row);
    if (std::fflush(stdout) != 0) break;  // the reader has seen enough
    search->observe(*point, recorded.rows[row].second);
  }
}

}  // namespace ndtune

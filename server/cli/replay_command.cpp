#include <fmt/format.h>

#include <map>

#include "server/cli/commands.h"
#include "tuner/base/bytes.h"
#include "tuner/search/recorded_space.h"

namespace ndtune {
namespace {

struct ReplayArguments {
  std::string space;
  std::vector<std::string> priors;
  std::uint32_t seed = 1;
  std::optional<std::size_t> evaluations;
};

void replay_command(const ReplayArguments& arguments) {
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

}  // namespace

void declare_replay(CommandLine& line) {
  Command command = line.add(
      "replay", "Run the search against a recorded space, printing each row that it tries");
  auto& arguments = command.runs(replay_command);
  command.add_ignored_state();
  command.add("space", arguments.space, "CSV: integer parameters, then time_ms").required();
  command.add("--seed", arguments.seed, "For the search's random choices").show_default();
  command
      .add("--evals", arguments.evaluations,
           "Try this many (default: until the search stops by itself)")
      .not_negative();
  command.add("--prior", arguments.priors, "The same space as measured elsewhere; may be repeated")
      .one_value_each();
}

}  // namespace ndtune

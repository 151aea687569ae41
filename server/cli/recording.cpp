#include "server/cli/recording.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "server/store/state_folder.h"
#include "tuner/spec/bytes.h"
#include "tuner/spec/error.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestSiteFile = 1 << 20;

/// Hosts may share a state folder, and only its own can tell whether a process lives.
std::string own_prefix() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}-", sha256(host.data()).substr(0, 8));
}

void add_site(const fs::path& folder, std::map<std::string, Recorded>& sites) {
  const Json json = parse_json(read_file(folder / kSiteFile, kLargestSiteFile), "a site");
  const Field field(json, "a site");
  Tally tally;
  read_file(folder / kTallyFile, sizeof tally).copy(reinterpret_cast<char*>(&tally), sizeof tally);
  const Recorded read{field["name"].text(), field["entry"].text(), read_device(field["device"]),
                      json.at("global").get<Size>()};
  Recorded& site = sites.try_emplace(read.key(), read).first->second;
  if (site.left_alone.empty()) site.left_alone = field["left_alone"].text();
  site.launches += tally.launches;
  site.changed += tally.changed;
  site.total_us += static_cast<double>(tally.launches) * tally.launch_us();
}

}  // namespace

Recording::Recording(const fs::path& state)
    : folder{make_state_folder(root(state)) / (own_prefix() + std::to_string(getpid()))} {
  for (const auto& other : fs::directory_iterator(folder.path.parent_path())) {
    const std::string name = other.path().filename();
    std::error_code ignored;
    if (name.starts_with(own_prefix()) &&
        (other == folder.path || !fs::exists("/proc/" + name.substr(own_prefix().size()), ignored)))
      fs::remove_all(other, ignored);
  }
  for (const fs::path& inner : {folder.sites(), folder.capture(""), folder.declined("")})
    fs::create_directories(inner);
}

Recording::~Recording() {
  std::error_code ignored;
  fs::remove_all(folder.path, ignored);
}

std::vector<Recorded> Recording::sites() const {
  std::map<std::string, Recorded> merged;
  for (const auto& site : fs::directory_iterator(folder.sites())) {
    try {
      add_site(site, merged);
    } catch (const InputError&) {
      // The app ended in the middle of this site's first launch.
    }
  }
  std::vector<Recorded> sites;
  double total_us = 1e-9;
  for (auto& [key, site] : merged) total_us += sites.emplace_back(std::move(site)).total_us;
  for (Recorded& site : sites) site.share = site.total_us / total_us;
  std::ranges::stable_sort(sites, std::greater{}, &Recorded::total_us);
  return sites;
}

std::optional<fs::path> Recording::manifest_of(const Recorded& site) const {
  const fs::path capture = folder.capture(site.key());
  if (std::ifstream(capture / kCompleteFile).get() != 1) return std::nullopt;
  return capture / "kernel.json";
}

}  // namespace ndtune

#include "server/cli/recording.h"

#include <fmt/format.h>

#include <unistd.h>

#include <algorithm>

#include "server/store/state_folder.h"
#include "tuner/base/bytes.h"
#include "tuner/lookup/export.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestSiteFile = 1 << 20;
constexpr std::uintmax_t kMostRecordedBytes = std::uintmax_t{2} << 30;
/// For notes on sites that no run has seen since, and for the folders of other hosts' runs.
constexpr std::chrono::days kKeptFor{30};

/// Hosts may share a state folder, and only its own can tell whether a process lives.
std::string own_prefix() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}-", sha256(host.data()).substr(0, 8));
}

bool is_old(const fs::directory_entry& entry) {
  std::error_code gone;
  const auto written = entry.last_write_time(gone);
  return !gone && written < fs::file_time_type::clock::now() - kKeptFor;
}

Recorded read_site(const fs::path& file, RunCounters& counters) {
  const Json json = parse_json(read_file(file, kLargestSiteFile), file.string());
  const Field field(json, file.string());
  Recorded site{field["name"].text(),
                field["entry"].text(),
                read_device(field["device"]),
                json.at("global").get<Size>(),
                field.text_or("left_alone", ""),
                field.text_or("unrecorded", "")};
  if (const Tally* tally = counters.tally_of(site.name)) {
    site.launches = tally->launches;
    site.changed = tally->changed;
    site.total_us = static_cast<double>(site.launches) * tally->launch_us();
  }
  return site;
}

}  // namespace

std::shared_ptr<const ResultTable> Recorded::table_in(const Json& captures) const {
  return read_export(Field(captures, "the captured kernels"), name, device);
}

Recording::Recording(const fs::path& state)
    : folder{make_state_folder(root(state)) / (own_prefix() + std::to_string(getpid()))} {
  try {
    fs::create_directories(folder.declined(""));
    clear_leftovers();
    fs::create_directories(folder.sites());
    counters_ = &RunCounters::create(folder.path);
    // The app may need the disk too, and the database gets a copy.
    counters_->room = counters_->most_bytes = static_cast<std::int64_t>(
        std::min(kMostRecordedBytes, fs::space(folder.path).available / 4));
  } catch (const std::system_error&) {
    clear(folder.path);
    throw;
  }
}

void Recording::clear(const fs::path& run) {
  RunCounters::remove(run);
  std::error_code ignored;
  fs::remove_all(run, ignored);
}

void Recording::clear_leftovers() const {
  const std::string prefix = own_prefix();
  std::error_code ignored;
  for (const auto& other : fs::directory_iterator(folder.path.parent_path())) {
    const std::string name = other.path().filename();
    if (name.starts_with(prefix)
            ? other == folder.path || !fs::exists("/proc/" + name.substr(prefix.size()), ignored)
            : name.find('-') != std::string::npos && is_old(other)) {
      clear(other);
    }
  }
  for (const auto& note : fs::directory_iterator(folder.declined(""))) {
    if (is_old(note)) fs::remove(note, ignored);
  }
}

std::vector<Recorded> Recording::sites() const {
  std::vector<Recorded> sites;
  double total_us = 1e-9;
  for (const auto& file : fs::directory_iterator(folder.sites())) {
    if (file.path().extension() == ".json")
      total_us += sites.emplace_back(read_site(file, *counters_)).total_us;
  }
  for (Recorded& site : sites) site.share = site.total_us / total_us;
  std::ranges::sort(sites, std::greater{},
                    [](const Recorded& site) { return std::tie(site.total_us, site.name); });
  return sites;
}

}  // namespace ndtune

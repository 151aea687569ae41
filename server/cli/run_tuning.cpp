#include "server/cli/run_tuning.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <fstream>

#include "server/cli/display.h"
#include "server/cli/jobs.h"
#include "server/cli/recorded_launches.h"
#include "server/cli/signals.h"
#include "server/store/capture_rows.h"
#include "tuner/base/bytes.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

/// A site with less of all kernels' time than this is not worth tuning.
constexpr double kLeastShare = 0.02;
/// After the first few, a site must also take long enough to be worth the wait.
constexpr std::size_t kAlwaysWorthIt = 3;
constexpr double kLeastTotalUs = 1e4;
/// Bounds the wait after one run of the app. The next run tunes more.
constexpr std::size_t kMostTuned = 8;
/// For the data of all recorded kernels. The oldest is dropped first.
constexpr std::int64_t kMostStoredBytes = std::int64_t{1} << 30;
/// Another command that holds the state is waited for this long, or for this many budgets.
constexpr Seconds kLeastPatience{10};
constexpr int kBudgetsOfPatience = 3;
constexpr const char* kMinor = "it takes too little of the time";

bool is_tuned(const Recorded& site, const Json& captures) {
  const auto table = site.table_in(captures);
  return table && is_current(*table);
}

/// The right to tune sites, among the runs on one state. Each claim is a lock on one byte of a
/// file, which the system drops when the process dies.
class Claims {
 public:
  explicit Claims(const fs::path& path)
      : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
    if (file_.get() < 0)
      throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
  }

  [[nodiscard]] bool take(const Recorded& site) const {
    struct flock lock{};
    lock.l_type = F_WRLCK;
    lock.l_start = std::stoll(sha256(site.name).substr(0, 15), nullptr, 16);
    lock.l_len = 1;
    return fcntl(file_.get(), F_OFD_SETLK, &lock) == 0;
  }

 private:
  Descriptor file_;
};

/// Waits until jobs can be run on the state. It gives up after `patience`, because whoever started
/// the app is waiting for its exit status.
void await_state(const fs::path& state, Seconds patience) {
  constexpr Seconds kInterval{0.1};
  for (Seconds waited{0}; !find_daemon(state) && !StateLock::acquire(state); waited += kInterval) {
    if (waited > patience)
      throw std::runtime_error(fmt::format("another ndtune is using {}", state.string()));
    if (await_stop_signal(kInterval)) throw Stopped();
  }
}

void store(Session& session, const fs::path& state, const KernelPackage& package) {
  std::int64_t room = kMostStoredBytes;
  for (const auto& [name, content] : package.data) room -= std::ssize(content);
  Database(database_file(state)).write([&](Sql& sql) { trim_captured_data(sql, room); });
  register_package(session, package);
}

/// Returns why it has no result afterwards, or nothing if it has one.
std::string run_job(Session& session, const Recording& recording, const Recorded& site,
                    const std::string& budget, Json& captures) {
  const JobDocument job =
      run_to_end(session, {.kernel = site.name, .device = site.device.id, .budget = budget});
  captures = session.call({"GET", "/captures"});
  const auto table = site.table_in(captures);
  if (table && is_current(*table)) return "";
  if (job.state == Job::State::cancelled) return "its job was cancelled";
  const auto result = table ? table->find(site.global) : nullptr;
  std::string message = job.message;
  if (message.empty() && result != nullptr) message = result->warning;
  std::ranges::replace(message, '\n', ' ');
  // If the job did not finish its size, the host is at fault. Otherwise the failure is noted, and
  // counts against the kernel only if it repeats.
  if (job.sizes_done > 0)
    std::ofstream(recording.folder.failures(site.name), std::ios::app) << message << '\n';
  return "it could not be tuned: " + message;
}

bool has_just_failed(const Recording& recording, const Recorded& site) {
  std::error_code missing;
  const auto failed = fs::last_write_time(recording.folder.failures(site.name), missing);
  return !missing && failed > recording.started && failed <= fs::file_time_type::clock::now();
}

void tune_claimed(const fs::path& state, const std::string& budget, const Recording& recording,
                  const std::vector<Recorded*>& sites, Json& captures) {
  await_state(state, std::max(kLeastPatience, kBudgetsOfPatience * parse_duration(budget)));
  Session session({state}, /*runs_jobs=*/true);
  // Other runs may have got there since the app started.
  captures = session.call({"GET", "/captures"});
  for (Recorded* site : sites) {
    if (is_tuned(*site, captures)) continue;
    if (has_just_failed(recording, *site)) {
      site->left_alone = "another run has just failed to tune it";
      continue;
    }
    try {
      store(session, state, package_of(recording.folder, *site));
      site->left_alone = run_job(session, recording, *site, budget, captures);
    } catch (const Stopped&) {
      throw;
    } catch (const Unwritable&) {
      throw;
    } catch (const std::runtime_error& error) {
      site->left_alone = error.what();  // such as a device that only the app's own loader knows
    }
  }
}

}  // namespace

std::vector<Recorded*> choose_sites(std::vector<Recorded>& sites, const Recording& recording,
                                    const Json& captures) {
  const RunFolder& folder = recording.folder;
  std::vector<Recorded*> chosen;
  for (std::size_t place = 0; Recorded & site : sites) {
    if (!site.left_alone.empty()) continue;
    const bool brief = ++place > kAlwaysWorthIt && site.total_us < kLeastTotalUs;
    if (is_tuned(site, captures)) continue;
    const bool recorded = is_recorded(folder, site);
    if (const std::string failure = folder.repeated_failure(site.name); !failure.empty()) {
      site.left_alone = "it could not be tuned: " + failure;
    } else if (!recorded && !site.unrecorded.empty()) {
      site.left_alone = site.unrecorded;
    } else if (site.total_us > 0 && (site.share < kLeastShare || brief)) {
      site.left_alone = kMinor;
      std::ofstream(folder.declined(site.name)) << kMinor;
    } else if (recorded && chosen.size() < kMostTuned) {
      chosen.push_back(&site);
    } else {
      site.left_alone = "the next run will record it";
      std::error_code ignored;
      fs::remove(folder.declined(site.name), ignored);
    }
  }
  return chosen;
}

void tune_sites(const std::string& state, const std::string& budget, const Recording& recording,
                std::vector<Recorded*> sites, Json& captures) {
  hold_stop_signals();
  try {
    const Claims claims(recording.folder.path.parent_path() / "claims");
    std::erase_if(sites, [&](Recorded* site) {
      if (!claims.take(*site)) site->left_alone = "another run is tuning it";
      return !site->left_alone.empty();
    });
    if (!sites.empty()) tune_claimed(make_state_folder(state), budget, recording, sites, captures);
  } catch (const std::exception& error) {
    spdlog::warn("nothing more was tuned: {}", printable(error.what()));
  }
}

}  // namespace ndtune

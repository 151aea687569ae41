#include "server/jobs/upstream.h"

#include <spdlog/spdlog.h>

#include <cmath>
#include <random>

#include "server/store/claim_rows.h"
#include "server/store/importer.h"
#include "tuner/base/error.h"
#include "tuner/model/device_model.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

/// For a reply during a round, which holds nothing else up.
constexpr Seconds kPatience{30};
/// A job waits at most this long for a round, and for the reply to its claim.
constexpr Seconds kLongestCatchUp{15};
constexpr Seconds kClaimPatience{4};
/// A claim outlasts the search's budget by this, for builds, the race and sending the result.
constexpr Seconds kClaimMargin{60};
constexpr std::size_t kLargestReply = std::size_t{8} << 20;
/// The pause between rounds varies by this part, so that nodes that start together drift apart.
constexpr double kPauseJitter = 0.25;

/// Drops the pin and the history, which belong to one node. False for a broken result, because one
/// faulty node must not take a kernel from all the others.
bool make_shareable(Record& record) {
  record.result.pinned = false;
  record.history.clear();
  return record.result.verdict != Result::Verdict::broken;
}

std::int64_t stamp_of(const Revisions& revisions, const std::string& version) {
  const auto found = revisions.find(version);
  return found == revisions.end() ? 0 : found->second;
}

}  // namespace

Upstream::Upstream(UpstreamOptions options, Database& database, Catalog& catalog)
    : options_(std::move(options)),
      database_(database),
      catalog_(catalog),
      connection_(options_.address, kPatience, kLargestReply),
      node_(fmt::format("{:08x}{:08x}", std::random_device()(), std::random_device()())),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Upstream::wake() {
  const std::scoped_lock lock(mutex_);
  ++wanted_;
  changed_.notify_all();
}

void Upstream::catch_up(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const std::uint64_t mine = ++wanted_;
  changed_.notify_all();
  if (!changed_.wait_for(lock, stop, kLongestCatchUp,
                         [&] { return away_ || slow_ || done_ >= mine; }))
    slow_ = !stop.stop_requested();
}

bool Upstream::claim(const Kernel& kernel, const Device& device, const Size& size, Seconds budget,
                     const std::stop_token& stop) {
  if (const std::scoped_lock lock(mutex_); away_ || stop.stop_requested()) return true;
  for (const Registration& registration : catalog_.registrations()) {
    if (registration.version == kernel.version && registration.origin == Origin::captured)
      return true;
  }
  const std::chrono::seconds length(std::lround((budget + kClaimMargin).count()));
  const Json body = write_work_claim({.version = kernel.version,
                                      .device = device_id(device),
                                      .driver = device.driver,
                                      .size = format_size(size, kernel.manifest),
                                      .node = node_,
                                      .length = std::min(length, WorkClaim::kLongest)});
  try {
    Connection connection(options_.address, kClaimPatience, kLargestReply);
    const std::stop_callback interrupt(stop, [&] { connection.interrupt(); });
    const Response response =
        connection.send({.method = "POST", .path = "/results/claims", .body = dump_json(body)});
    const Json json = parse_json(response.body, "its reply");
    return Field(json, "its reply")["granted"].boolean();
  } catch (const std::exception&) {
    return true;  // tuning twice is better than not at all, and the next round logs the trouble
  }
}

void Upstream::run(const std::stop_token& stop) {
  stop_ = stop;
  const std::stop_callback interrupt(stop, [this] { connection_.interrupt(); });
  std::minstd_rand random(std::random_device{}());
  std::string last_trouble;
  std::unique_lock lock(mutex_);
  while (true) {
    const Seconds pause =
        options_.every * std::uniform_real_distribution(1 - kPauseJitter, 1 + kPauseJitter)(random);
    changed_.wait_for(lock, stop, pause, [&] { return wanted_ > done_; });
    const std::uint64_t wanted = wanted_;
    lock.unlock();
    std::string trouble;
    bool away = false;
    try {
      for (const auto devices = catalog_.devices(); const Device& device : devices->present)
        trouble += exchange(device, models_[device.id]);
    } catch (const std::exception& error) {
      trouble = error.what();
      away = true;
    }
    if (stop.stop_requested()) return;
    if (trouble != last_trouble) {
      trouble.empty() ? spdlog::info("upstream: in step again")
                      : spdlog::warn("upstream: {}; trying again later", trouble);
      last_trouble = trouble;
    }
    lock.lock();
    away_ = away;
    slow_ = false;
    done_ = wanted;
    changed_.notify_all();
  }
}

Response Upstream::send(const Request& request) {
  if (stop_.stop_requested()) throw Unreachable("the daemon is stopping");
  Response response = connection_.send(request);
  if (response.ok() || response.status == 304) return response;
  if (response.status == 401) throw Unreachable("it refuses the token");
  if (response.status >= 500) throw Unreachable(problem_detail(response));
  fail("{}", problem_detail(response));
}

std::string Upstream::exchange(const Device& device, Model& model) {
  const Response listing = send({.method = "GET",
                                 .path = "/results/revisions",
                                 .query = {{"device", device_id(device)}},
                                 .if_none_match = model.etag});
  if (listing.status != 304) {
    const Json json = parse_json(listing.body, "its reply");
    model.theirs = read_revisions(Field(json, "its reply"));
    model.etag = listing.etag;
  }
  const Revisions ours = database_.read([&](Sql& sql) { return load_revisions(sql, device.id); });
  std::string refusal;
  for (const Registration& registration : catalog_.registrations()) {
    const std::string& version = registration.version;
    const std::pair stamps(stamp_of(ours, version), stamp_of(model.theirs, version));
    if (registration.origin == Origin::captured || model.synced[version] == stamps) continue;
    try {
      const auto kernel = catalog_.version(version);
      const auto theirs = stamps.second != 0 ? pull(*kernel, device) : std::map<Size, Result>{};
      // After a push their stamp is a new one. The old one would mean that they have lost it again.
      if (!push(registration, *kernel, device, theirs)) model.synced[version] = stamps;
    } catch (const InputError& error) {
      refusal = fmt::format("{}: {}", registration.name, error.what());  // the others go on
    }
  }
  return refusal;
}

std::map<Size, Result> Upstream::pull(const Kernel& kernel, const Device& device) {
  const auto ours = std::make_shared<const Kernel>(kernel);
  std::map<Size, Result> theirs;
  Request request{"GET",
                  "/results/export",
                  {{"version", kernel.version},
                   {"device", device_id(device)},
                   {"source", "0"},
                   {"history", "0"}}};
  do {
    const Json json = parse_json(send(request).body, "its reply");
    const Field page(json, "its reply");
    // Whatever it says of the kernel or the device, ours count.
    KernelArchive archive = read_archive(page["kernels"].items(1, 1)[0], page,
                                         [&](const std::string&) -> const auto& { return ours; });
    std::vector<Record> usable;
    for (Record& record : archive.records) {
      if (find_model({&record.device, 1}, device) == nullptr) continue;
      theirs[record.result.size] = record.result;
      record.device = device;
      if (make_shareable(record) && objection_to(record, kernel.manifest).empty())
        usable.push_back(std::move(record));
    }
    archive.records = std::move(usable);
    MergeCounts counts;
    import_records(database_, catalog_, archive, counts);
    if (counts.stored > 0)
      spdlog::info("upstream: took {} results for {} on {}", counts.stored, kernel.manifest.name,
                   device.id);
    request.query["after"] = page.text_or("next", "");
  } while (!request.query["after"].empty());
  return theirs;
}

bool Upstream::push(const Registration& registration, const Kernel& kernel, const Device& device,
                    const std::map<Size, Result>& theirs) {
  KernelArchive archive{{kernel, {}}, origin_name(registration.origin)};
  std::ignore = database_.read([&](Sql& sql) {
    archive.package.variants = load_variant_sources(sql, kernel.version);
    return visit_records(sql, kernel, {.device = device.id, .history = false}, [&](Record record) {
      const auto held = theirs.find(record.result.size);
      if (make_shareable(record) &&
          (held == theirs.end() || supersedes(record.result, held->second, "")))
        archive.records.push_back(std::move(record));
      return true;
    });
  });
  if (archive.records.empty()) return false;
  std::int64_t stored = 0;
  // Data files stay here: they can be large, and answers do not need them.
  in_batches(archive, /*with_source=*/theirs.empty(), [&](const Json& batch) {
    const Json counts = parse_json(
        send({.method = "POST", .path = "/results", .body = dump_json(batch)}).body, "its reply");
    stored += read_import_report(Field(counts, "its reply")).results.stored;
  });
  spdlog::info("upstream: sent {} results for {} on {}", archive.records.size(),
               kernel.manifest.name, device.id);
  return stored > 0;
}

}  // namespace ndtune

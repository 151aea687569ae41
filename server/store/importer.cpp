#include "server/store/importer.h"

#include <algorithm>
#include <set>

#include "server/store/prior_rows.h"
#include "tuner/base/error.h"
#include "tuner/lookup/export.h"

namespace ndtune {
namespace {

/// Bounds the daemon's memory, and holds any batch of `ndtune import`.
constexpr std::size_t kMostValues = 400'000;

class Importer {
 public:
  Importer(Database& database, Catalog& catalog, bool replace)
      : database_(database), catalog_(catalog), replace_(replace) {}

  Json run(std::string_view document) {
    read(document, /*storing=*/false);
    read(document, /*storing=*/true);
    return {{"stored", counts_.stored}, {"unchanged", counts_.unchanged},
            {"kept", counts_.kept},     {"kernels", kernels_},
            {"priors", priors_},        {"schedules", schedules_},
            {"notes", notes_}};
  }

 private:
  void read(std::string_view document, bool storing) {
    JsonStream stream = archive_stream("the document");
    stream.most_values = kMostValues;
    stream.on_piece = [&](const std::string& member, const Field& piece, const Json& head) {
      if (member == "kernels") {
        KernelArchive archive = check_kernel(piece, Field(head, stream.origin));
        if (storing) store_kernel(archive);
      } else if (member == "priors") {
        const ForeignPrior prior = read_prior(piece);
        if (storing) database_.write([&](Sql& sql) { priors_ += save_prior(sql, prior) ? 1 : 0; });
      } else {
        Schedule schedule = read_schedule(piece);
        const auto device = listed_device(Field(head, stream.origin), schedule.device);
        if (!storing) return;
        if (device) schedule.device = catalog_.add_absent(*device, /*replace=*/false);
        database_.write([&](Sql& sql) { store_schedule(sql, schedule); });
      }
    };
    const Json head = stream.read(document);
    const Field root(head, stream.origin);
    check_export(root);
    std::ignore = root["kernels"].items();
  }

  std::shared_ptr<const Kernel> stored(const std::string& version) {
    return database_.read([&](Sql& sql) { return find_version(sql, version); });
  }

  KernelArchive check_kernel(const Field& field, const Field& head) {
    KernelArchive archive = read_archive(field, head, std::bind_front(&Importer::stored, this));
    if (const Kernel& kernel = archive.package.kernel; kernel.source.empty()) {
      fail(Fault::conflict,
           "{} comes without its source, and version {} is unknown here; export it with the "
           "token, or register it first",
           kernel.manifest.name, kernel.version);
    }
    check_records(field, archive);
    return archive;
  }

  void store_kernel(KernelArchive& archive) {
    const KernelPackage& package = archive.package;
    const Kernel& kernel = package.kernel;
    const auto save = [&](Sql& sql) { save_version(sql, package); };
    if (!package.data.empty() || !stored(kernel.version))
      database_.write(save, Durability::buffered);
    // Results first, so that the daemon does not set about tuning what they cover.
    import_records(database_, catalog_, archive, counts_);
    if (catalog_.is_current(kernel)) return;
    const Origin origin = origin_named(archive.origin);
    // A bundled kernel replaces no other, and is itself replaced at the next start.
    if (catalog_.add(package, replace_ && origin == Origin::bundled ? Origin::api : origin,
                     replace_)) {
      ++kernels_;
    } else if (!catalog_.is_current(kernel)) {
      notes_.insert(fmt::format(
          "{} stays at its version here, so the results of version {} are stored but not served; "
          "--replace makes that one current",
          kernel.manifest.name, kernel.version));
    }
  }

  void store_schedule(Sql& sql, const Schedule& schedule) {
    for (const Schedule& held : load_schedules(sql)) {
      if (held.kernel != schedule.kernel || held.device != schedule.device) continue;
      if (held.every == schedule.every && held.window.text() == schedule.window.text()) return;
      const bool is_initial = held.kernel.empty() && held.device.empty() &&
                              held.every == std::chrono::hours(24) && held.window.text().empty();
      if (replace_ || is_initial) break;
      notes_.emplace("a schedule that differs stays as it is here; --replace takes the file's");
      return;
    }
    save_schedule(sql, schedule);
    ++schedules_;
  }

  Database& database_;
  Catalog& catalog_;
  bool replace_;
  MergeCounts counts_;
  std::int64_t kernels_ = 0;
  std::int64_t priors_ = 0;
  std::int64_t schedules_ = 0;
  std::set<std::string> notes_;
};

}  // namespace

Json import_archive(Database& database, Catalog& catalog, std::string_view document, bool replace) {
  return Importer(database, catalog, replace).run(document);
}

void import_records(Database& database, Catalog& catalog, KernelArchive& archive,
                    MergeCounts& counts) {
  if (archive.records.empty()) return;
  const auto known = catalog.devices();
  std::map<std::string, std::string> ids;
  for (Record& record : archive.records) {
    std::string& id = ids[record.device.id];
    if (id.empty()) id = catalog.add_absent(record.device, /*replace=*/false);
    record.device.id = id;
  }
  // A model that comes under several ids may have several results for one size.
  std::ranges::stable_partition(archive.records, [](const Record& r) { return r.result.pinned; });
  std::set<std::string> changed;
  std::map<std::string, const Device*> outdated;
  database.write([&](Sql& sql) {
    for (const Record* record : merge_records(sql, archive, known->present, counts)) {
      changed.insert(record->device.id);
      // An absent model takes the driver and limits under which its last result came.
      if (record->result.driver == record->device.driver)
        outdated[record->device.id] = &record->device;
    }
  });
  for (const auto& [id, device] : outdated) catalog.add_absent(*device);
  for (const std::string& id : changed) catalog.reload({archive.package.kernel, id});
}

Schedule read_schedule(const Field& field) {
  return {field.text_or("kernel", ""), field.text_or("device", ""),
          parse_interval(field["every"].text()), Window(field.text_or("window", ""))};
}

}  // namespace ndtune

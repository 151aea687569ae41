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
/// The schedule that a new database starts with, which is nobody's choice and so may be replaced.
constexpr std::chrono::hours kInitialInterval{24};

class Importer {
 public:
  Importer(Database& database, Catalog& catalog, bool replace)
      : database_(database), catalog_(catalog), replace_(replace) {}

  ImportReport run(std::string_view document) {
    read(document, /*storing=*/false);
    read(document, /*storing=*/true);
    return report_;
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
        if (storing)
          database_.write([&](Sql& sql) { report_.priors += save_prior(sql, prior) ? 1 : 0; });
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
    import_records(database_, catalog_, archive, report_.results);
    if (catalog_.is_current(kernel)) return;
    const Origin origin = origin_named(archive.origin);
    // A bundled kernel replaces no other, and is itself replaced at the next start.
    if (catalog_.add(package, replace_ && origin == Origin::bundled ? Origin::api : origin,
                     replace_)) {
      ++report_.kernels;
    } else if (!catalog_.is_current(kernel)) {
      report_.notes.insert(fmt::format(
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
                              held.every == kInitialInterval && held.window.text().empty();
      if (replace_ || is_initial) break;
      report_.notes.emplace(
          "a schedule that differs stays as it is here; --replace takes the file's");
      return;
    }
    save_schedule(sql, schedule);
    ++report_.schedules;
  }

  Database& database_;
  Catalog& catalog_;
  bool replace_;
  ImportReport report_;
};

}  // namespace

ImportReport& ImportReport::operator+=(const ImportReport& other) {
  results.stored += other.results.stored;
  results.unchanged += other.results.unchanged;
  results.kept += other.results.kept;
  kernels += other.kernels;
  priors += other.priors;
  schedules += other.schedules;
  notes.insert(other.notes.begin(), other.notes.end());
  return *this;
}

Json write_import_report(const ImportReport& report) {
  return {{"stored", report.results.stored},
          {"unchanged", report.results.unchanged},
          {"kept", report.results.kept},
          {"kernels", report.kernels},
          {"priors", report.priors},
          {"schedules", report.schedules},
          {"notes", report.notes}};
}

ImportReport read_import_report(const Field& field) {
  const auto count = [&](const char* key) { return field[key].integer(0, INT32_MAX); };
  ImportReport report{{count("stored"), count("unchanged"), count("kept")},
                      count("kernels"),
                      count("priors"),
                      count("schedules"),
                      {}};
  for (const Field& note : field["notes"].items()) report.notes.insert(note.text());
  return report;
}

Json import_archive(Database& database, Catalog& catalog, std::string_view document, bool replace) {
  return write_import_report(Importer(database, catalog, replace).run(document));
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
    // Results that are here already may have been waiting for their code.
    if (save_variant_sources(sql, archive.package.kernel.version, archive.package.variants)) {
      for (const auto& [described, id] : ids) changed.insert(id);
    }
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
  std::ignore = field["every"].text();
  return parse_schedule(read_schedule_document(field));
}

}  // namespace ndtune

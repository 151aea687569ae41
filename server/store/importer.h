#pragma once

#include <set>

#include "server/store/catalog.h"
#include "server/store/record_rows.h"
#include "server/store/schedule.h"

namespace ndtune {

/// The reply of `POST /results`.
struct ImportReport {
  MergeCounts results;
  std::int64_t kernels = 0;  ///< that got a new current version
  std::int64_t priors = 0;
  std::int64_t schedules = 0;
  std::set<std::string> notes;  ///< on what was not taken, and why

  ImportReport& operator+=(const ImportReport& other);
};

Json write_import_report(const ImportReport& report);
/// Throws InputError.
ImportReport read_import_report(const Field& field);

/// Stores a document of our own JSON, and returns its written ImportReport. All of it is
/// checked before anything changes, and doing it again changes nothing. With `replace`, its kernel
/// versions and schedules replace those here. Throws InputError.
Json import_archive(Database& database, Catalog& catalog, std::string_view document, bool replace);

/// Stores the records of a stored version, with the models that they are of, and registers nothing.
/// The records get the ids that their models have here.
void import_records(Database& database, Catalog& catalog, KernelArchive& archive,
                    MergeCounts& counts);

/// An element of an export's `schedules`, whose `every` must be text. Throws InputError.
Schedule read_schedule(const Field& field);

}  // namespace ndtune

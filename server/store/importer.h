#pragma once

#include "server/store/catalog.h"
#include "server/store/record_rows.h"
#include "server/store/schedule.h"

namespace ndtune {

/// Stores a document of our own JSON, and returns the reply of `POST /results`. All of it is
/// checked before anything changes, and doing it again changes nothing. With `replace`, its kernel
/// versions and schedules replace those here. Throws InputError.
Json import_archive(Database& database, Catalog& catalog, std::string_view document, bool replace);

/// Stores the records of a stored version, with the models that they are of, and registers nothing.
/// The records get the ids that their models have here.
void import_records(Database& database, Catalog& catalog, KernelArchive& archive,
                    MergeCounts& counts);

/// An element of `schedules`, in the form of `GET /schedules`. Throws InputError.
Schedule read_schedule(const Field& field);

}  // namespace ndtune

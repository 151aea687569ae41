#include "server/store/kernel_rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/compiler/package.h"

namespace ndtune {
namespace {

constexpr std::array<std::string_view, 4> kOrigins{"bundled", "folder", "api", "captured"};

}  // namespace

const char* origin_name(Origin origin) { return kOrigins[static_cast<std::size_t>(origin)].data(); }

Origin origin_named(std::string_view name) {
  const auto* found = std::ranges::find(kOrigins, name);
  return found == kOrigins.end() ? Origin::api : static_cast<Origin>(found - kOrigins.begin());
}

void save_version(Sql& sql, const KernelPackage& package) {
  const Kernel& kernel = package.kernel;
  execute(sql,
          "INSERT INTO kernel_versions (version, name, description) VALUES (?1, ?2, ?3) "
          "ON CONFLICT DO UPDATE SET description = ?3",
          kernel.version, kernel.manifest.name, dump_json(write_kernel(kernel, true)));
  for (const auto& [name, content] : package.data) {
    auto insert =
        select(sql, "INSERT OR IGNORE INTO kernel_files VALUES (?, ?, ?)", kernel.version, name);
    insert.bindNoCopy(3, content.data(), static_cast<int>(content.size()));
    insert.exec();
  }
}

void save_kernel(Sql& sql, const KernelPackage& package, Origin origin) {
  const Kernel& kernel = package.kernel;
  save_version(sql, package);
  execute(
      sql,
      "INSERT INTO kernels VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET version = ?2, origin = ?3",
      kernel.manifest.name, kernel.version, origin_name(origin));
}

void forget_kernel(Sql& sql, const std::string& name) {
  execute(sql, "DELETE FROM kernels WHERE name = ?", name);
}

int erase_captured_versions(Sql& sql) {
  sql.exec(
      "DELETE FROM schedules WHERE kernel IN (SELECT name FROM kernels WHERE origin = 'captured')");
  int erased = 0;
  for (const char* table : {"best", "history", "imported_trials", "revisions", "jobs",
                            "kernel_files", "variant_sources", "kernels", "kernel_versions"}) {
    erased = sql.exec(
        fmt::format("DELETE FROM {} WHERE version IN (SELECT version FROM kernel_versions WHERE "
                    "description ->> '$.manifest.captured')",
                    table));
  }
  return erased;
}

bool is_captured(Sql& sql, const std::string& name) {
  return select(sql,
                "SELECT 1 FROM kernel_versions WHERE name = ? AND description ->> "
                "'$.manifest.captured'",
                name)
      .executeStep();
}

std::vector<Registration> load_registrations(Sql& sql) {
  std::vector<Registration> registrations;
  for (auto row = select(sql, "SELECT name, version, origin FROM kernels ORDER BY rowid");
       row.executeStep();) {
    registrations.push_back({row.getColumn(0).getString(), row.getColumn(1).getString(),
                             origin_named(row.getColumn(2).getString())});
  }
  return registrations;
}

Kernel load_kernel(Sql& sql, const std::string& version) {
  auto row = select(sql, "SELECT description FROM kernel_versions WHERE version = ?", version);
  row.executeStep();
  Kernel kernel = read_kernel(Field(json_column(row, 0), "a stored kernel"));
  if (!kernel.analysed && !kernel.source.empty()) analyse_stored(kernel);
  return kernel;
}

DataFiles load_data(Sql& sql, const std::string& version) {
  DataFiles data;
  for (auto row = select(sql, "SELECT name, content FROM kernel_files WHERE version = ?", version);
       row.executeStep();) {
    data[row.getColumn(0).getString()] = row.getColumn(1).getString();
  }
  return data;
}

bool save_variant_sources(Sql& sql, const std::string& version, const VariantSources& sources) {
  bool added = false;
  for (const auto& [id, code] : sources.unsealed()) {
    if (execute(sql, "INSERT OR IGNORE INTO variant_sources VALUES (?, ?, ?)", version,
                format_source_id(id), *code) > 0)
      added = true;
  }
  return added;
}

VariantSources load_variant_sources(Sql& sql, const std::string& version) {
  VariantSources sources;
  for (auto row = select(sql, "SELECT code FROM variant_sources WHERE version = ?", version);
       row.executeStep();) {
    sources.add(row.getColumn(0).getString());
  }
  return sources;
}

}  // namespace ndtune

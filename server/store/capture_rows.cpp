#include "server/store/capture_rows.h"

namespace ndtune {

void trim_captured_data(Sql& sql, std::int64_t most_bytes) {
  execute(sql, R"(
      WITH sized AS (
        SELECT version, sum(sum(length(content))) OVER (ORDER BY v.rowid DESC) AS with_newer
        FROM kernel_versions v JOIN kernel_files USING (version)
        WHERE description ->> '$.manifest.captured' AND EXISTS (
          SELECT 1 FROM json_each(description, '$.manifest.args')
          WHERE value ->> 'expect' IS NOT NULL)
        GROUP BY v.rowid)
      DELETE FROM kernel_files
      WHERE version IN (SELECT version FROM sized WHERE with_newer > ?)
        AND version NOT IN (SELECT version FROM jobs WHERE state IN ('queued', 'running')))",
          most_bytes);
}

}  // namespace ndtune

#include "server/store/claim_rows.h"

namespace ndtune {

bool claim_work(Sql& sql, const std::string& work, const std::string& node, Timestamp at,
                Timestamp until) {
  execute(sql, "DELETE FROM claims WHERE until <= ?", at.time_since_epoch().count());
  return execute(sql,
                 "INSERT INTO claims VALUES (?1, ?2, ?3) "
                 "ON CONFLICT DO UPDATE SET until = ?3 WHERE node = ?2",
                 work, node, until.time_since_epoch().count()) > 0;
}

}  // namespace ndtune

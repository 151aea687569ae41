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

Json write_work_claim(const WorkClaim& claim) {
  return {{"version", claim.version}, {"device", claim.device}, {"driver", claim.driver},
          {"size", claim.size},       {"node", claim.node},     {"seconds", claim.length.count()}};
}

WorkClaim read_work_claim(const Field& field) {
  field.allow({"version", "device", "driver", "size", "node", "seconds"});
  return {field["version"].text(),
          field["device"].text(),
          field["driver"].text(),
          field["size"].text(),
          field["node"].text(),
          std::chrono::seconds(field["seconds"].integer(1, WorkClaim::kLongest.count()))};
}

}  // namespace ndtune

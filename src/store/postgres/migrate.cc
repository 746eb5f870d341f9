#include "store/postgres/migrate.h"

#include <fmt/format.h>

#include "base/log.h"
#include "store/schema.h"

namespace sandlot::store::postgres {
namespace {

// "sandlot" in ASCII.
constexpr int64_t kMigrationLock = 0x73616e646c6f74;

// SQLite compares text by its bytes, and so must these columns, whatever the database's locale.
std::string withByteOrder(std::string sql) {
  constexpr std::string_view kType = " TEXT";
  for (size_t at = 0; (at = sql.find(kType, at)) != std::string::npos;) {
    const bool isCast = std::string_view(sql).substr(0, at).ends_with(" AS");
    at += kType.size();
    if (!isCast) sql.insert(at, " COLLATE \"C\"");
  }
  return sql;
}

void requireUnicode(Connection& connection) {
  const std::string encoding = connection.run("SHOW server_encoding").at(0).at(0).text();
  if (encoding == "UTF8" || encoding == "SQL_ASCII") return;
  throw Error(Code::FailedPrecondition,
              fmt::format("the PostgreSQL database has the encoding {}, which cannot hold all "
                          "text; create one with ENCODING 'UTF8'",
                          encoding));
}

// A later version may note that its last migrations do earlier programs no harm, so that those can
// still start during a roll.
size_t appliedMigrations(Connection& connection) {
  if (connection.run("SELECT to_regclass('schema_version')").at(0).at(0).isNull()) return 0;
  const Row row = connection.run("SELECT version, version - harmless FROM schema_version").at(0);
  refuseNewerSchema("the PostgreSQL database", static_cast<size_t>(row[1].number()));
  return std::min(static_cast<size_t>(row[0].number()), migrations().size());
}

}  // namespace

void migrate(Connection& connection) {
  requireUnicode(connection);
  if (appliedMigrations(connection) == migrations().size()) return;
  connection.liftTimeLimits();
  // It is taken first, since only a transaction that begins later sees what its last holder made.
  connection.run("SELECT pg_advisory_lock($1)", {kMigrationLock});
  connection.queue("BEGIN");
  const size_t applied = appliedMigrations(connection);
  if (applied == 0) {
    connection.queue(
        "CREATE TABLE schema_version (version BIGINT NOT NULL, harmless BIGINT NOT NULL)");
    connection.queue("INSERT INTO schema_version VALUES (0, 0)");
  }
  for (const char* migration : migrations().subspan(applied)) {
    // A block makes one statement of many.
    connection.queue(fmt::format("DO $block$ BEGIN\n{}\nEND $block$", withByteOrder(migration)));
  }
  connection.queue("UPDATE schema_version SET version = $1, harmless = 0 WHERE version < $1",
                   {static_cast<int64_t>(migrations().size())});
  connection.queue("COMMIT");
  connection.run("SELECT pg_advisory_unlock($1)", {kMigrationLock});
  if (applied < migrations().size()) {
    log::info("the database's schema went from {} to {}", applied, migrations().size());
  }
}

}  // namespace sandlot::store::postgres

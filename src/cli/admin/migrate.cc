#include "cli/admin/migrate.h"

#include "cli/admin/migrate/move.h"
#include "cli/output.h"
#include "store/schema.h"

namespace sandlot::cli {
namespace {

Settings fleetSettings(const Commands& line) {
  Settings settings = line.settings();
  Options::require(settings.isInFleet(),
                   "the configuration names no database; pass --config with a fleet's file, which "
                   "sets url under [postgres]");
  return settings;
}

Task<int> migrateSchema(Settings settings) {
  co_await offload([&] { store::openPostgres(settings.postgres); });
  print(fmt::format("The database has schema {}.\n", store::migrations().size()));
  co_return 0;
}

}  // namespace

void declareMigrationCommands(Commands& line) {
  line.declare("admin migrate-schema", "Bring a fleet's database up to this version's schema",
               "sandlot admin migrate-schema --config fleet.toml", {},
               [&] { return migrateSchema(fleetSettings(line)); });
  line.declare("admin move-to-fleet", "Copy a stopped standalone server's data to a new fleet",
               "sandlot admin move-to-fleet --data-dir /var/lib/sandlot --config fleet.toml", {},
               [&] { return moveToFleet(fleetSettings(line)); });
}

}  // namespace sandlot::cli

#include <gmock/gmock.h>

#include "base/scratch_folder.h"
#include "store/database.h"

namespace sandlot::store {
namespace {

template <typename Work>
void write(Database& database, Work work) {
  runLoop(database.write(work));
}

TEST(Sqlite, RefusesANewerSchemaAndLeavesItAlone) {
  const ScratchFolder scratch;
  const fs::path path = scratch.path() / "db";
  write(*openSqlite(path),
        [](Transaction& transaction) { transaction.run("PRAGMA user_version = 9999"); });
  const std::string before = readFile(path);
  EXPECT_THAT([&] { openSqlite(path); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("schema 9999")));
  EXPECT_EQ(readFile(path), before);
}

}  // namespace
}  // namespace sandlot::store

#include "store/postgres/scratch_schema.h"

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/log.h"
#include "base/text.h"
#include "store/postgres/connection.h"

namespace sandlot::store::postgres {

ScratchSchema::ScratchSchema(std::string databaseUrl)
    : databaseUrl_(std::move(databaseUrl)), name_("sandlot_scratch_" + toHex(randomBytes(8))) {
  run("CREATE SCHEMA " + name_);
}

ScratchSchema::~ScratchSchema() {
  try {
    run(fmt::format("DROP SCHEMA {} CASCADE", name_));
  } catch (const std::exception& error) {
    log::warning("the schema {} is left behind: {}", name_, error.what());
  }
}

std::string ScratchSchema::url() const {
  if (databaseUrl_.find("://") == std::string::npos) {
    return fmt::format("{} options=-csearch_path={}", databaseUrl_, name_);
  }
  return fmt::format("{}{}options=-csearch_path%3D{}", databaseUrl_,
                     databaseUrl_.find('?') == std::string::npos ? '?' : '&', name_);
}

void ScratchSchema::run(const std::string& sql) const {
  const Address address({.url = databaseUrl_});
  Connection(address).run(sql);
}

}  // namespace sandlot::store::postgres

#include "store/schema.h"

#include <fmt/format.h>

#include "base/error.h"

namespace sandlot::store {

std::span<const char* const> migrations() {
  static constexpr const char* kMigrations[] = {
#include "migrations.inc"
  };
  return kMigrations;
}

void refuseNewerSchema(std::string_view holder, size_t version) {
  if (version <= migrations().size()) return;
  throw Error(Code::FailedPrecondition,
              fmt::format("{} has schema {}, and this Sandlot knows up to {}; use the newer "
                          "Sandlot that wrote it",
                          holder, version, migrations().size()));
}

}  // namespace sandlot::store

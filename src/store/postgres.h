#pragma once

#include "store/database.h"

namespace sandlot::store {

struct PostgresOptions {
  std::string url;  // As libpq takes it. Empty: the server is a standalone one.
  fs::path passwordFile;
  size_t connections = 1;  // Beside the one that listens.
};

// Connects and applies store/migrations, which several processes may try at once. A newer schema
// is refused, untouched. Every commit is durable. It blocks.
std::unique_ptr<Database> openPostgres(const PostgresOptions& options);

}  // namespace sandlot::store

#pragma once

#include "store/postgres/connection.h"

namespace sandlot::store::postgres {

// Applies the migrations that are missing, all or none. Other processes that try wait their turn.
void migrate(Connection& connection);

}  // namespace sandlot::store::postgres

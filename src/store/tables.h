#pragma once

#include "store/database.h"

// Whole tables, whatever they hold, for moving an installation.
namespace sandlot::store {

struct Table {
  std::string name;
  std::vector<std::string> columns;
  std::vector<Row> rows;
};

// Of an SQLite database. Each comes after those that it refers to.
std::vector<Table> readAllTables(Transaction& transaction);
// Into any database with the same schema.
void insertTables(Transaction& transaction, const std::vector<Table>& tables);

}  // namespace sandlot::store

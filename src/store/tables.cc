#include "store/tables.h"

#include <fmt/format.h>

#include <set>

#include "store/rows.h"

namespace sandlot::store {
namespace {

void readAfterItsParents(Transaction& transaction, const std::string& name,
                         std::set<std::string>& seen, std::vector<Table>& tables) {
  if (!seen.insert(name).second) return;
  for (const std::string& parent :
       firstColumn(transaction.run("SELECT \"table\" FROM pragma_foreign_key_list($1)", {name}))) {
    readAfterItsParents(transaction, parent, seen, tables);
  }
  Table table{name, firstColumn(transaction.run("SELECT name FROM pragma_table_info($1)", {name}))};
  table.rows = transaction.run(
      fmt::format("SELECT {} FROM {} ORDER BY rowid", fmt::join(table.columns, ", "), name));
  tables.push_back(std::move(table));
}

}  // namespace

std::vector<Table> readAllTables(Transaction& transaction) {
  std::set<std::string> seen;
  std::vector<Table> tables;
  for (const std::string& name : firstColumn(transaction.run(
           "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"))) {
    readAfterItsParents(transaction, name, seen, tables);
  }
  return tables;
}

void insertTables(Transaction& transaction, const std::vector<Table>& tables) {
  for (const Table& table : tables) {
    std::vector<std::string> places;
    for (size_t place = 1; place <= table.columns.size(); ++place) {
      places.push_back(fmt::format("${}", place));
    }
    const std::string sql = fmt::format("INSERT INTO {} ({}) VALUES ({})", table.name,
                                        fmt::join(table.columns, ", "), fmt::join(places, ", "));
    for (const Row& row : table.rows) transaction.run(sql, row);
  }
}

}  // namespace sandlot::store

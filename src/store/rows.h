#pragma once

#include <set>

#include "store/database.h"

// Common ways to read the result of a query.
namespace sandlot::store {

template <typename Record>
std::optional<Record> firstOf(std::vector<Record> found) {
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

inline std::vector<std::string> firstColumn(const std::vector<Row>& rows) {
  std::vector<std::string> texts;
  texts.reserve(rows.size());
  for (const Row& row : rows) texts.push_back(row[0].text());
  return texts;
}

inline std::set<std::string> firstColumnAsSet(const std::vector<Row>& rows) {
  std::set<std::string> texts;
  for (const Row& row : rows) texts.insert(row[0].text());
  return texts;
}

}  // namespace sandlot::store

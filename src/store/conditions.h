#pragma once

#include <fmt/format.h>

#include "store/database.h"

namespace sandlot::store {

// A WHERE clause that is put together from optional filters.
struct Conditions {
  std::string sql = "1 = 1";
  Row parameters;

  // "{}" in the condition stands for the value. A null value adds nothing.
  void add(std::string_view condition, Value value) {
    if (value.isNull()) return;
    sql += " AND " + fmt::format(fmt::runtime(condition), bind(std::move(value)));
  }

  // Ends it: newest first, beginning after the id `after` unless that is empty.
  void page(const std::string& after, size_t limit) {
    if (!after.empty()) add("id < {}", after);
    sql += " ORDER BY id DESC LIMIT " + bind(static_cast<int64_t>(limit));
  }

  std::string bind(Value value) {
    parameters.push_back(std::move(value));
    return fmt::format("${}", parameters.size());
  }
};

}  // namespace sandlot::store

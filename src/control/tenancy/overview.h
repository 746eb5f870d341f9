#pragma once

#include "store/operations.h"
#include "store/sandboxes.h"

namespace sandlot::control {

struct OverviewFilter {
  std::optional<std::string> organizationId;
  std::optional<std::string> sandboxId;  // For operations.
  std::optional<store::State> state;     // For sandboxes.
};

// What an operator sees of all organizations, as the database has it. Lists are newest first, after
// the id `after` unless that is empty.
class Overview {
 public:
  explicit Overview(store::Database& database) : database_(database) {}

  // Without deleted ones.
  Task<std::vector<store::Sandbox>> sandboxes(OverviewFilter filter, std::string after,
                                              size_t limit);
  // A deleted one too, for as long as its record is kept.
  Task<store::Sandbox> sandbox(std::string id);
  Task<std::vector<store::Operation>> operations(OverviewFilter filter, std::string after,
                                                 size_t limit);
  Task<store::Operation> operation(std::string id);

 private:
  store::Database& database_;
};

}  // namespace sandlot::control

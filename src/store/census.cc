#include "store/census.h"

namespace sandlot::store {

std::map<State, int64_t> countSandboxesByState(Transaction& transaction) {
  std::map<State, int64_t> counts;
  for (int state = 0; state < static_cast<int>(State::Deleted); ++state) {
    counts[static_cast<State>(state)] = 0;
  }
  for (const Row& row : transaction.run(
           "SELECT state, COUNT(*) FROM sandboxes WHERE state <> 'deleted' GROUP BY state")) {
    if (const auto state = kStateNames.find(row[0].text())) counts[*state] = row[1].number();
  }
  return counts;
}

int64_t countUnfinishedOperations(Transaction& transaction) {
  return transaction.run("SELECT COUNT(*) FROM operations WHERE completed_at IS NULL")[0][0]
      .number();
}

}  // namespace sandlot::store

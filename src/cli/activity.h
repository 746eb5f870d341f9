#pragma once

#include "cli/commands.h"

namespace sandlot::cli {

// While it lives, and once a second has passed, a line on stderr says what is being waited for.
// Only a terminal gets it. Nothing else may write there meanwhile.
class Activity {
 public:
  explicit Activity(std::string doing);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  struct State;

 private:
  std::shared_ptr<State> state_;
};

// A POST whose operation makes something that the user has not been told of yet.
struct Making {
  std::string doing;
  std::string path;
  json::value request;
  // The paths of what the finished operation has made.
  std::vector<std::string> (*made)(const json::value& operation);
};

// Returns the operation. After Ctrl-C it deletes what was made, and throws interruptedBy().
Task<json::value> makeOrUndo(Api api, Making making);

Error interruptedBy(int signal);
// The signal behind such an error, or 0.
int interruptionOf(const Error& error);

}  // namespace sandlot::cli

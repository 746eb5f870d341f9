#pragma once

#include <list>
#include <string>

#include "base/async.h"

namespace sandlot::api::native {

// Runs steps on a tree of names side by side, with the outcome of running them in order: a step
// waits for earlier ones on the same name, or on one above or below it. After a failure no more
// steps start.
class Pipeline {
 public:
  // Waits for room, then starts the step. It throws the first failure of any step.
  Task<> add(std::vector<std::string> names, Task<> step);
  // Waits for all steps, and must be called before the pipeline is destroyed. It throws likewise.
  Task<> finish();

 private:
  struct Step {
    std::vector<std::string> names;
    Signal ended;
  };
  using Position = std::list<Step>::iterator;

  Task<> run(Position position, Task<> step);
  Step* obstacleTo(Position position);

  std::list<Step> steps_;
  Signal shortened_;
  std::optional<Error> failure_;
};

}  // namespace sandlot::api::native

#pragma once

#include "cli/bench/subject.h"
#include "link/host/agent.h"

namespace sandlot::cli {

class BareSubject : public Subject {
 public:
  // Ends all its processes. It must live until then.
  virtual Task<> close() = 0;
};

// The same VMM, base snapshot, spare and agent as a server's, and nothing else: no records, jail,
// clock setting or reseeding, and a disk that is copied before the clock starts.
Task<std::unique_ptr<BareSubject>> startBare(Settings settings, fs::path folder);

// Straight over the link.
Runner runnerOver(link::Agent agent);

}  // namespace sandlot::cli

#pragma once

#include "cli/bench/case.h"

namespace sandlot::cli {

inline const std::vector<std::string> kBenchCommand{"sh", "-c", "echo hi"};
inline constexpr std::string_view kBenchOutput = "hi\n";

// One side of a comparison: a way to get a VM and run the command in it.
class Subject {
 public:
  virtual ~Subject() = default;

  // Returns the milliseconds to the command's first output, which it checks. The VM is left idle.
  virtual Task<double> createAndRun() = 0;
  // The processes that its VMs cost the host.
  virtual Task<std::vector<pid_t>> processes() = 0;
  virtual Task<> deleteAll() = 0;
};

// The same VMM, base snapshot and agent, and nothing else: no server, records, jail, clock setting
// or reseeding, and a disk that is copied before the clock starts.
Task<std::unique_ptr<Subject>> startBare(Settings settings, fs::path folder);

inline void requireBenchOutput(std::string_view output) {
  if (output != kBenchOutput) throw Error(Code::Internal, "the command's output was wrong");
}

}  // namespace sandlot::cli

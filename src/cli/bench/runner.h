#pragma once

#include "cli/bench/case.h"

// Commands in a VM, and the checks of their output, whichever way they get there.
namespace sandlot::cli {

using OutputSink = std::function<void(std::string_view)>;
// Runs a script for `sh -c` to its end, and throws unless it succeeded. The sink gets its standard
// output.
using Runner = std::function<Task<>(std::string script, OutputSink)>;

Error commandFailed(std::string_view script);
Task<std::string> outputOf(Runner runner, std::string script);

// These run `echo hi`, and return milliseconds: from `start` to the output, or for all of it.
Task<double> greet(Runner runner, Deadline start);
Task<double> timeGreeting(Runner runner);

// Large data is made of blocks of 4 MiB, in which no line repeats.
inline constexpr int kBulkBlocks = 16;
const std::string& bulkBlock();
std::string describeBlocks(int count);

// Takes bytes, cut anywhere, and throws unless they are so many blocks.
class BulkCheck {
 public:
  explicit BulkCheck(int blocks) : wanted_(blocks * bulkBlock().size()) {}

  void feed(std::string_view bytes);
  void finish() const;

 private:
  size_t wanted_;
  size_t taken_ = 0;
};

// Puts the block in the guest, which timeBulkOutput() needs.
Task<> prepareBulkOutput(Runner runner);
Task<double> timeBulkOutput(Runner runner, int blocks);

}  // namespace sandlot::cli

#include "cli/bench/runner.h"

#include <fmt/format.h>

#include "base/text.h"

namespace sandlot::cli {
namespace {

constexpr size_t kBlockMib = 4;
constexpr int kFirstLine = 1'000'000;  // Seven digits and a line break each.
constexpr int kLastLine = kFirstLine + (kBlockMib << 20) / 8 - 1;
constexpr std::string_view kBlockPath = "/dev/shm/block";

Error wrongOutput() { return {Code::Internal, "the benchmark got other bytes than it expected"}; }

}  // namespace

Error commandFailed(std::string_view script) {
  return {Code::Internal, "the benchmark's command " + quote(script) + " failed"};
}

Task<std::string> outputOf(Runner runner, std::string script) {
  std::string text;
  const OutputSink sink = [&](std::string_view bytes) { text += bytes; };
  co_await runner(script, sink);
  co_return text;
}

Task<double> greet(Runner runner, Deadline start) {
  std::string text;
  double taken = 0;
  const OutputSink sink = [&](std::string_view bytes) {
    if (text.empty()) taken = millisecondsSince(start);
    text += bytes;
  };
  co_await runner("echo hi", sink);
  if (text != "hi\n") throw wrongOutput();
  co_return taken;
}

Task<double> timeGreeting(Runner runner) {
  const Deadline start = Deadline::clock::now();
  co_await greet(runner, start);
  co_return millisecondsSince(start);
}

const std::string& bulkBlock() {
  static const std::string block = [] {
    std::string lines;
    for (int line = kFirstLine; line <= kLastLine; ++line) lines += fmt::format("{}\n", line);
    return lines;
  }();
  return block;
}

std::string describeBlocks(int count) { return fmt::format("{} MiB", count * kBlockMib); }

void BulkCheck::feed(std::string_view bytes) {
  const std::string_view block = bulkBlock();
  while (!bytes.empty()) {
    const std::string_view expected = block.substr(taken_ % block.size(), bytes.size());
    if (!bytes.starts_with(expected)) throw wrongOutput();
    bytes.remove_prefix(expected.size());
    taken_ += expected.size();
  }
}

void BulkCheck::finish() const {
  if (taken_ != wanted_) throw wrongOutput();
}

Task<> prepareBulkOutput(Runner runner) {
  co_await outputOf(runner, fmt::format("seq {} {} >{}", kFirstLine, kLastLine, kBlockPath));
}

Task<double> timeBulkOutput(Runner runner, int blocks) {
  const std::vector<std::string_view> paths(blocks, kBlockPath);
  const std::string script = fmt::format("exec cat {}", fmt::join(paths, " "));
  BulkCheck check(blocks);
  const OutputSink sink = [&](std::string_view bytes) { check.feed(bytes); };
  const Deadline start = Deadline::clock::now();
  co_await runner(script, sink);
  check.finish();
  co_return millisecondsSince(start);
}

}  // namespace sandlot::cli

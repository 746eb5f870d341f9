#include "cli/copy/copy.h"

#include "base/text.h"
#include "cli/copy/transfer.h"
#include "cli/job.h"

namespace sandlot::cli {
namespace {

// For an interrupted download to remove its temporary file.
constexpr Duration kCleanUpTime = 10s;

bool isRemote(const std::string& operand) {
  const size_t colon = operand.find(':');
  return colon != 0 && colon < operand.find('/');
}

Task<> run(std::shared_ptr<Transfer> transfer, bool inward) {
  if (inward) {
    co_await copyIn(*transfer);
  } else {
    co_await copyOut(*transfer);
  }
}

Task<> waitFor(Job& job, Deadline deadline, int& signal) { signal = co_await job.wait(deadline); }

}  // namespace

std::string nameOfCopy(std::string_view source) {
  while (source.ends_with('/')) source.remove_suffix(1);
  const std::string name = tar::lastPartOf(source);
  return name == "." || name == ".." ? "" : name;
}

Error notAFolder(const std::string& target) {
  return {Code::InvalidRequest, quote(target) + " is not a folder"};
}

void checkCopyOperands(const std::vector<std::string>& operands) {
  if (operands.size() != 2 || operands[0].empty() || operands[1].empty()) {
    throw Error(Code::InvalidRequest, "name one source and one target");
  }
  if (isRemote(operands[0]) == isRemote(operands[1])) {
    throw Error(Code::InvalidRequest,
                "just one side must be SANDBOX:PATH; write a local name with a colon as ./a:b");
  }
}

Task<int> copyFiles(Api api, std::string source, std::string target,
                    std::optional<std::string> user) {
  const bool inward = isRemote(target);
  const std::string& far = inward ? target : source;
  const std::string id = co_await api->findSandbox(far.substr(0, far.find(':')));
  std::string path = far.substr(far.find(':') + 1);
  // The home's own name is for the guest to say, and so names nothing on this machine.
  if (path.empty() || path == "~" || path == "~/") path = "~/.";
  const auto transfer = std::make_shared<Transfer>(
      Transfer{Remote(std::move(api), id, std::move(user)), path, inward ? source : target});

  catchStopSignals();
  Job job(run(transfer, inward));
  int signal = 0;
  const auto failure = co_await attempt(waitFor(job, kNever, signal));
  transfer->progress.finish(!failure && signal == 0);
  if (failure) throw Error(*failure);
  if (signal == 0) co_return 0;
  transfer->remote.abort();
  if (!inward && target != kStandardStream) {
    int second = 0;
    co_await attempt(waitFor(job, after(kCleanUpTime), second));
  }
  co_return exit_code::afterSignal(signal);
}

}  // namespace sandlot::cli

#pragma once

#include <memory>
#include <variant>

#include "link/host/channel.h"
#include "link/messages.h"

namespace sandlot::link {

using OutputEvent = std::variant<OutputChunk, OutputGap, Exit>;

// One process's output. The first reader attached is lossless: the process waits for it. Others
// see a bounded buffer. It carries on by itself across epochs.
class OutputReader {
 public:
  virtual ~OutputReader() = default;

  // Exit comes last. Asking for the next event tells the agent that the last one was delivered.
  // If the sandbox no longer runs this throws what Endpoint::open() throws, and can be called again
  // after a wake, with nothing lost. An unknown process is Code::NotFound.
  virtual Task<OutputEvent> next() = 0;
  // Makes a waiting next() throw, and lets the process go on without this reader.
  virtual void cancel() = 0;
};

// Requests to a sandbox's agent. A request that is interrupted is sent again and runs only once.
// One that gets no answer within `patience` is Code::ServiceUnavailable. Copies are cheap.
class Agent {
 public:
  explicit Agent(std::shared_ptr<Endpoint> endpoint, Duration patience = 60s)
      : endpoint_(std::move(endpoint)), patience_(patience) {}

  const std::shared_ptr<Endpoint>& endpoint() const { return endpoint_; }
  Duration patience() const { return patience_; }

  // Also sets the guest's clock and reseeds its random generator.
  Task<> identify(Identity identity) const;
  // Writes the guest's dirty pages to its disk.
  Task<> flush() const;
  // Ends every process (SIGTERM, then SIGKILL after `grace`) and leaves the disk clean. The guest
  // then waits for the host to end it.
  Task<> shutDown(Duration grace) const;
  Task<Usage> usage() const;

  // Returns the pid. A missing program, cwd or user is Code::InvalidRequest, with the detail
  // field = command, cwd or user.
  Task<uint32_t> start(Command command) const;
  // From the chunk after `sequence`; 0 is the beginning. A reader with a `name` stays the lossless
  // one if an earlier reader of that name was, even before a restart. Open one at a time by a name.
  std::unique_ptr<OutputReader> readOutput(std::string id, uint64_t sequence = 0,
                                           std::string name = {}) const;
  // From where the furthest reader so far left off.
  std::unique_ptr<OutputReader> readUndeliveredOutput(std::string id) const;
  // This and the next three throw Code::NotFound for an unknown process, and
  // Code::FailedPrecondition for one that has ended (ESRCH), has no open stdin (EPIPE) or no
  // terminal (ENOTTY).
  // Waits, beyond `patience` too, until the process has taken the bytes.
  Task<> writeInput(std::string id, std::string bytes) const;
  // A terminal gets its end-of-file character. Closing twice, or after the end, does nothing.
  Task<> closeInput(std::string id) const;
  // Goes to the whole process group.
  Task<> signal(std::string id, int number) const;
  Task<> resize(std::string id, TerminalSize size) const;
  // Those that run, by rising id.
  Task<std::vector<ProcessInfo>> processes() const;
  // An ended process stays known for 15 minutes.
  Task<ProcessInfo> process(std::string id) const;
  Task<ProcessInfo> findProcess(ProcessSelector selector) const;

 private:
  std::shared_ptr<Endpoint> endpoint_;
  Duration patience_;
};

}  // namespace sandlot::link

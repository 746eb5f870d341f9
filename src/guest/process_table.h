#pragma once

#include <map>

#include "guest/process.h"

namespace sandlot::guest {

// The commands that run or ended lately. As PID 1's, it also reaps every orphan.
class ProcessTable {
 public:
  explicit ProcessTable(const Machine& machine);

  void start(link::Command command, const Reply& reply);
  // Throws Code::NotFound.
  std::shared_ptr<Process> find(const link::ProcessSelector& selector);
  // By rising id.
  std::vector<std::shared_ptr<Process>> running() const;
  // Ends every process of the machine, and starts no more.
  void endAll(Duration grace, Action done);

 private:
  struct Entry {
    std::shared_ptr<Process> process;
    uint64_t order;
  };
  struct Ended {
    std::string id;
    Deadline expiry;
    size_t cost;
  };

  void reap();
  void noteFailure(const std::string& id);
  void noteEnd(const std::string& id);
  void forgetOld();
  void fitOutput();

  const Machine& machine_;
  size_t outputTotal_ = 0;
  std::map<std::string, Entry> entries_;
  uint64_t lastOrder_ = 0;
  std::unordered_map<pid_t, std::shared_ptr<Process>> leaders_;
  std::deque<Ended> ended_;
  size_t endedCost_ = 0;
  // Of forgotten processes, just enough to answer a repeated start.
  std::unordered_map<std::string, pid_t> forgotten_;
  std::deque<const std::string*> forgottenOrder_;
  Fd childSignals_;
  std::optional<Watch> childWatch_;
  bool closed_ = false;
  std::vector<Action> awaitingEmptiness_;
  std::optional<Timer> killTimer_;
};

void serveProcesses(Dispatcher& dispatcher, ProcessTable& table, const Machine& machine);

}  // namespace sandlot::guest

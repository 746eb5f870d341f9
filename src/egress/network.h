#pragma once

#include <memory>
#include <string>
#include <vector>

#include "egress/traffic.h"
#include "link/host/agent.h"

namespace sandlot::egress {

class Guard;
class Interceptor;
struct Options;
struct Policy;

// The way out for every guest of one node. A guest with no policy reaches nothing.
class Network {
 public:
  // Without an interceptor, connections that need one are denied.
  Network(const Options& options, std::shared_ptr<const Guard> guard,
          std::shared_ptr<Interceptor> interceptor);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  // Carries the guest's traffic from now on, through pauses and new epochs. It opens lanes at once.
  void connect(std::string id, std::shared_ptr<link::Endpoint> guest);
  // Its VM has gone. The policy, the log and the counters stay.
  void disconnect(const std::string& id);
  // Before or after connect(). Ends what is no longer allowed.
  void setPolicy(const std::string& id, std::shared_ptr<const Policy> policy);
  // Makes the guest trust the interceptor, if its policy intercepts.
  Task<> prepareGuest(std::string id, link::Agent agent);
  void forget(const std::string& id);

  // The oldest `limit` entries beyond `afterSequence`, of the latest 1000. They are kept in memory.
  std::vector<LogEntry> log(const std::string& id, uint64_t afterSequence, size_t limit) const;
  Counters counters(const std::string& id) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sandlot::egress

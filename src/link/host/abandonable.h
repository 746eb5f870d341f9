#pragma once

#include "base/watchdog.h"
#include "link/host/agent.h"

namespace sandlot::link {

// Requests on behalf of a client that may leave. Some wait without limit, as input does for a
// process that never reads, and would keep their memory and keep the sandbox from being idle.
class Abandonable final : public Endpoint, public std::enable_shared_from_this<Abandonable> {
 public:
  explicit Abandonable(Agent inner) : inner_(std::move(inner)) {}

  Agent agent() { return Agent(shared_from_this(), inner_.patience()); }
  // The client has left. Requests that have not ended 10 seconds later are cancelled.
  void abandon();

  Task<std::shared_ptr<Channel>> open() override;

 private:
  Agent inner_;
  std::vector<std::weak_ptr<Channel>> channels_;
  std::optional<Watchdog> grace_;
};

}  // namespace sandlot::link

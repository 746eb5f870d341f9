#pragma once

#include "egress/gateway.h"

namespace sandlot::egress {

// A TCP connection or an exchange of datagrams. It counts against the cap while it exists.
class Flow {
 public:
  Flow(std::shared_ptr<Gateway> gateway, Protocol protocol);
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;
  virtual ~Flow();

  // These only close things. The flow's own task notices, and winds it up.
  virtual void end() = 0;
  virtual void onNewPolicy() = 0;

 protected:
  Gateway& gateway() const { return *gateway_; }

 private:
  std::shared_ptr<Gateway> gateway_;
  uint64_t& openCount_;
};

// For the journal. It has the name that the guest claimed, or else the latest that led there.
std::shared_ptr<LogEntry> describe(const Destination& destination, const Decision& decision);

}  // namespace sandlot::egress

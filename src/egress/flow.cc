#include "egress/flow.h"

#include "base/text.h"

namespace sandlot::egress {

Flow::Flow(std::shared_ptr<Gateway> gateway, Protocol protocol)
    : gateway_(std::move(gateway)),
      openCount_(protocol == Protocol::Tcp ? gateway_->journal().counters().tcpOpen
                                           : gateway_->journal().counters().udpOpen) {
  gateway_->flows_.insert(this);
  ++openCount_;
}

Flow::~Flow() {
  gateway_->flows_.erase(this);
  --openCount_;
}

std::shared_ptr<LogEntry> describe(const Destination& destination, const Decision& decision) {
  auto entry = std::make_shared<LogEntry>();
  entry->kind = destination.protocol == Protocol::Tcp ? TrafficKind::Tcp : TrafficKind::Udp;
  entry->address = destination.address.text();
  entry->port = destination.port;
  entry->name = lowerCase(destination.claimedName.value_or(""));
  if (entry->name.empty() && !destination.resolvedNames.empty()) {
    entry->name = destination.resolvedNames.back();
  }
  entry->allowed = decision.allowed;
  entry->rule = decision.rule;
  return entry;
}

}  // namespace sandlot::egress

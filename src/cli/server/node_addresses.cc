#include "cli/server/node_addresses.h"

#include <algorithm>

#include "http/url.h"

namespace sandlot::cli {

NodeAddresses::NodeAddresses(control::Fleet& fleet) : fleet_(fleet) {
  fleet.onChanged([this] { spawn(refresh()); });
}

bool NodeAddresses::includes(const egress::Address& address) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::find(addresses_, address) != addresses_.end();
}

Task<> NodeAddresses::refresh() {
  const auto nodes = co_await fleet_.nodes();
  const std::lock_guard lock(mutex_);
  addresses_.clear();
  for (const store::Node& node : *nodes) {
    const auto address = egress::Address::parse(http::Url::parse(node.url).endpoint.host);
    if (address) addresses_.push_back(*address);
  }
}

}  // namespace sandlot::cli

#pragma once

#include <functional>
#include <memory>

#include "base/stream.h"
#include "link/host/channel.h"

namespace sandlot::link {

// The host's end of the link to one VM. It begins a new epoch, and from then on dials again by
// itself whenever the transport is cut; its channels notice no cut.
class Connection : public Endpoint {
 public:
  // Makes a transport to the agent. It may fail while the guest boots or is frozen; it is then
  // tried again, at growing intervals, until close().
  using Dial = std::function<Task<std::unique_ptr<Stream>>()>;

  // The connection keeps itself alive until close().
  static std::shared_ptr<Connection> start(Dial dial);

  // Channels may be opened at once, before the agent has answered. After close() this throws
  // Interrupted.
  Task<std::shared_ptr<Channel>> open() override = 0;
  // Drops the transport and dials again, within the same epoch.
  virtual void redial() = 0;
  // Interrupts every channel, for good.
  virtual void close() = 0;
};

// Lowers what the agent may send in one message, on a channel that a Connection has just opened.
// It is for channels whose number the guest decides.
void limitMessages(Channel& channel, size_t longest);

}  // namespace sandlot::link

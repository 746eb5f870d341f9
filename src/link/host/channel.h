#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/async.h"

namespace sandlot::link {

// The link began a new epoch or closed, and took this channel with it. Open another and ask again.
class Interrupted : public Error {
 public:
  Interrupted() : Error(Code::ServiceUnavailable, "the link to the sandbox was interrupted") {}
};

// One request's messages, in both directions, with flow control of their own. Dropping it cancels.
class Channel {
 public:
  virtual ~Channel() = default;

  // Waits while the other side is not reading.
  virtual Task<> send(std::string message) = 0;
  // Nothing more will be sent.
  virtual void finish() = 0;
  // Empty once the agent has finished. Past the deadline it throws Code::ServiceUnavailable.
  virtual Task<std::optional<std::string>> receive(Deadline deadline) = 0;
  // Ends the channel. Waiting sends and receives throw an Error other than Interrupted.
  virtual void cancel() = 0;
};

// The way to one sandbox's agent.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  // Throws if the sandbox is not running.
  virtual Task<std::shared_ptr<Channel>> open() = 0;
};

}  // namespace sandlot::link

#pragma once

#include "guest/dispatcher.h"

namespace sandlot::guest {

// Results that take blocking work to make.
class Producer {
 public:
  virtual ~Producer() = default;

  // Adds the next few, on a worker. False once there will be no more.
  virtual bool produce(std::vector<std::string>& results) = 0;
};

// Runs the producer for as long as the host keeps up with it.
std::unique_ptr<Responder> respondFrom(std::unique_ptr<Producer> producer, Action wake);

}  // namespace sandlot::guest

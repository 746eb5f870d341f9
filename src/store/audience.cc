#include "store/audience.h"

#include <boost/asio/post.hpp>

#include "base/log.h"

namespace sandlot::store {

void Audience::add(std::string channel, Database::Listener listener) {
  listeners_->emplace(std::move(channel), std::move(listener));
}

void Audience::tell(std::string channel, std::string payload) const {
  post(std::move(channel), std::move(payload));
}

void Audience::tellAllOfGap() const { post(std::nullopt, ""); }

void Audience::post(std::optional<std::string> channel, std::string payload) const {
  boost::asio::post(loopExecutor(), [weak = std::weak_ptr(listeners_), channel = std::move(channel),
                                     payload = std::move(payload)] {
    const auto listeners = weak.lock();
    if (!listeners) return;
    for (const auto& [wanted, listener] : *listeners) {
      try {
        if (!channel || wanted == *channel) listener(payload);
      } catch (const std::exception& error) {
        log::error("a listener to {} failed: {}", wanted, error.what());
      }
    }
  });
}

}  // namespace sandlot::store

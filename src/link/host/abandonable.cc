#include "link/host/abandonable.h"

#include "link/host/caller.h"

namespace sandlot::link {
namespace {

constexpr Duration kGrace = 10s;

}  // namespace

void Abandonable::abandon() {
  if (grace_) return;
  grace_.emplace(after(kGrace), [this] {
    for (const auto& opened : channels_) {
      if (const auto channel = opened.lock()) channel->cancel();
    }
  });
}

Task<std::shared_ptr<Channel>> Abandonable::open() {
  auto channel = co_await inner_.endpoint()->open();
  if (grace_ && grace_->fired()) throwCancelled();
  std::erase_if(channels_, [](const auto& opened) { return opened.expired(); });
  channels_.push_back(channel);
  co_return channel;
}

}  // namespace sandlot::link

#pragma once

#include <atomic>
#include <thread>

#include "store/audience.h"
#include "store/postgres/connection.h"

namespace sandlot::store::postgres {

// Sends what every process's Watcher hears once the transaction has been committed.
void queueAnnouncement(Connection& connection, std::string_view channel, std::string_view payload);

// A thread with a connection of its own. It passes announcements on, and during an outage it is the
// one that waits for the server, so that requests need not.
class Watcher {
 public:
  // It listens by the time that this returns. Throws Unreachable.
  Watcher(const Address& address, const Audience& audience);
  ~Watcher();

  // Any thread may call these.
  bool serverIsSilent() const { return isSilent_; }
  void reportOutage(const Unreachable& failure);

 private:
  void subscribe();
  void watch(const std::stop_token& stop);
  void relayUntilWoken();
  void note(const Unreachable& failure);
  void wake() const;

  const Address& address_;
  const Audience& audience_;
  std::optional<Connection> connection_;
  Fd wakeUp_;
  std::atomic<bool> isSilent_ = false;
  std::atomic<bool> isDown_ = false;
  std::jthread thread_;
};

}  // namespace sandlot::store::postgres

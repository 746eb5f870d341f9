#include "store/postgres/watcher.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/log.h"

namespace sandlot::store::postgres {
namespace {

// Fleets in two schemas of one database do not hear each other.
constexpr std::string_view kChannelName =
    "'sandlot_' || quote_ident(current_schema())::regnamespace::oid";
constexpr int kHeartbeatMilliseconds = 5000;
constexpr Duration kReconnectPause = 250ms;
// NOTIFY takes less than 8000 bytes, and an escape makes three of one.
constexpr size_t kLongestPayload = 2000;

}  // namespace

// All channels share one of PostgreSQL's, so a new listener hears all from its first moment.
void queueAnnouncement(Connection& connection, std::string_view channel, std::string_view payload) {
  connection.queue(
      fmt::format("SELECT pg_notify({}, $1)", kChannelName),
      {fmt::format("{}\n{}", channel, payload.size() > kLongestPayload ? "" : payload)});
}

Watcher::Watcher(const Address& address, const Audience& audience)
    : address_(address),
      audience_(audience),
      wakeUp_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")) {
  subscribe();
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

Watcher::~Watcher() {
  thread_.request_stop();
  wake();
}

void Watcher::reportOutage(const Unreachable& failure) {
  note(failure);
  wake();
}

void Watcher::subscribe() {
  connection_.emplace(address_);
  const std::string channel = connection_->run(fmt::format("SELECT {}", kChannelName))[0][0].text();
  connection_->run("LISTEN " + channel);
}

void Watcher::watch(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      if (!connection_) {
        subscribe();
        isSilent_ = false;
        if (isDown_.exchange(false)) log::info("PostgreSQL answers again");
        audience_.tellAllOfGap();
      }
      relayUntilWoken();
    } catch (const Unreachable& failure) {
      note(failure);
    } catch (const std::exception& failure) {
      note(Unreachable(failure.what()));
    }
    connection_.reset();
    if (!stop.stop_requested()) std::this_thread::sleep_for(kReconnectPause);
    eventfd_t ignored = 0;
    eventfd_read(wakeUp_.get(), &ignored);
  }
}

void Watcher::relayUntilWoken() {
  pollfd watched[] = {{connection_->socket(), POLLIN, 0}, {wakeUp_.get(), POLLIN, 0}};
  while (watched[1].revents == 0) {
    for (const std::string& text : connection_->notifications()) {
      const size_t end = text.find('\n');
      audience_.tell(text.substr(0, end), text.substr(end + 1));
    }
    if (poll(watched, 2, kHeartbeatMilliseconds) == 0) connection_->run("SELECT 1");
  }
}

void Watcher::note(const Unreachable& failure) {
  isSilent_ = failure.isSilent;
  if (!isDown_.exchange(true)) log::warning("PostgreSQL cannot be reached: {}", failure.what());
}

void Watcher::wake() const { eventfd_write(wakeUp_.get(), 1); }

}  // namespace sandlot::store::postgres

#include "control/tenancy/audit_log.h"

#include "base/ids.h"
#include "base/log.h"

namespace sandlot::control {
namespace {

constexpr Duration kAuditDelay = 1s;
constexpr Duration kAuditRetention = 90 * 24h;
constexpr size_t kMaxWaitingAuditEvents = 100000;
// Other writes wait for a transaction, so each is short.
constexpr size_t kAuditWriteBatch = 100;
constexpr size_t kAuditPurgeBatch = 1000;

}  // namespace

void AuditLog::record(store::AuditEvent event) {
  if (waiting_.size() >= kMaxWaitingAuditEvents) {
    ++dropped_;
    return;
  }
  event.id = newId("evt_");
  event.createdAt = now();
  waiting_.push_back(std::move(event));
  if (!std::exchange(scheduled_, true)) spawn(flushSoon());
}

Task<> AuditLog::flushSoon() {
  for (bool failing = false; !waiting_.empty();) {
    co_await sleepFor(kAuditDelay);
    const auto failure = co_await attempt(flush());
    if (failure && !failing) log::warning("audit events wait to be recorded: {}", failure->what());
    failing = failure.has_value();
  }
  scheduled_ = false;
}

Task<> AuditLog::flush() {
  const Mutex::Lock lock = co_await writing_.lock();
  for (size_t left = waiting_.size(); left > 0;) {
    const auto count = static_cast<ptrdiff_t>(std::min(left, kAuditWriteBatch));
    const std::vector<store::AuditEvent> batch(waiting_.begin(), waiting_.begin() + count);
    co_await database_.write(
        [&](store::Transaction& transaction) {
          for (const store::AuditEvent& event : batch) store::insertAuditEvent(transaction, event);
        },
        Durability::Crash);
    waiting_.erase(waiting_.begin(), waiting_.begin() + count);
    left -= batch.size();
  }
  if (const size_t dropped = std::exchange(dropped_, 0)) {
    log::error("{} audit events were lost while the database could not be written", dropped);
  }
}

Task<std::vector<store::AuditEvent>> AuditLog::list(store::AuditFilter filter, std::string after,
                                                    size_t limit) {
  // On a full disk, what was written earlier can still be read.
  co_await attempt(flush());
  co_return co_await database_.read([&](store::Transaction& transaction) {
    return store::listAuditEvents(transaction, filter, after, limit);
  });
}

Task<> AuditLog::purgeExpired() {
  const Time before = now() - kAuditRetention;
  for (size_t removed = kAuditPurgeBatch; removed == kAuditPurgeBatch;) {
    removed = co_await database_.write(
        [&](store::Transaction& transaction) {
          return store::purgeAuditEvents(transaction, before, kAuditPurgeBatch);
        },
        Durability::Crash, store::Need::Essential);
  }
}

}  // namespace sandlot::control

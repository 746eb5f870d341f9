#include "api/native/files/replay.h"

#include "api/native/files/request.h"

namespace sandlot::api::native {

struct Attempt::Record {
  Progress progress;
  Mutex turn;
  Deadline keptUntil;
};

namespace {

constexpr Duration kReplayTime = 60s;

using Name = std::tuple<std::string, std::string, std::string>;  // Organization, route and key.

// Never destroyed, like the loop whose tasks use it.
auto& records() {
  static auto* const all = new std::map<Name, std::shared_ptr<Attempt::Record>>;
  return *all;
}

Task<> forgetLater(Name name, std::shared_ptr<Attempt::Record> record) {
  for (Signal never;;) {
    co_await never.wait(record->keptUntil);
    const auto turn = co_await record->turn.lock();
    if (record->keptUntil > after(0s)) continue;
    records().erase(name);
    co_return;
  }
}

}  // namespace

Task<std::unique_ptr<Attempt>> Attempt::begin(const Call& call, const json::object& parsed) {
  co_await claimKey(call, parsed);
  const Name name(call.caller.organizationId, call.keyScope,
                  call.exchange.header("Idempotency-Key"));
  while (true) {
    std::shared_ptr<Record>& slot = records()[name];
    if (!slot) {
      slot = std::make_shared<Record>();
      slot->keptUntil = after(kReplayTime);
      spawn(forgetLater(name, slot));
    }
    const std::shared_ptr<Record> record = slot;
    auto turn = co_await record->turn.lock();
    const auto present = records().find(name);
    if (present != records().end() && present->second == record) {
      co_return std::make_unique<Attempt>(record, std::move(turn));
    }
  }
}

Attempt::Attempt(std::shared_ptr<Record> record, Mutex::Lock turn)
    : record_(std::move(record)), turn_(std::move(turn)) {}

Attempt::~Attempt() {
  if (resumed_) record_->keptUntil = after(kReplayTime);
}

Progress& Attempt::resume() {
  resumed_ = true;
  return record_->progress;
}

size_t Attempt::done() const { return record_->progress.done; }

}  // namespace sandlot::api::native

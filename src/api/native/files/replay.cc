#include "api/native/files/replay.h"

#include "api/native/files/request.h"
#include "http/budget.h"

namespace sandlot::api::native {
namespace {

constexpr Duration kReplayTime = 60s;
constexpr size_t kReplayBudget = 512 << 20;
// With its name, its task and its timer.
constexpr size_t kRecordCost = 2 << 10;
// The bytes that a writer keeps until the guest has written them.
constexpr size_t kWriterCost = 1280 << 10;

http::Budget& replayBudget() {
  static auto* const budget = new http::Budget("the last minute's file writes", kReplayBudget);
  return *budget;
}

}  // namespace

struct Attempt::Record {
  Progress progress;
  Mutex turn;
  Deadline keptUntil;
  http::Holding holding{replayBudget()};
};

namespace {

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

void remember(const Name& name) {
  const auto record = std::make_shared<Attempt::Record>();
  record->holding.setOwner(std::get<0>(name));
  record->holding.raiseTo(kRecordCost);
  record->keptUntil = after(kReplayTime);
  records()[name] = record;
  spawn(forgetLater(name, record));
}

}  // namespace

Task<std::unique_ptr<Attempt>> Attempt::begin(const Call& call, const json::object& parsed) {
  co_await claimKey(call, parsed);
  const Name name(call.caller.organizationId, call.keyScope,
                  call.exchange.header("Idempotency-Key"));
  while (true) {
    if (!records().contains(name)) remember(name);
    const std::shared_ptr<Record> record = records().at(name);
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
  record_->holding.set(kRecordCost + (record_->progress.writer ? kWriterCost : 0));
}

Progress& Attempt::resume() {
  resumed_ = true;
  return record_->progress;
}

size_t Attempt::done() const { return record_->progress.done; }

}  // namespace sandlot::api::native

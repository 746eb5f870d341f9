#include "control/ports.h"

#include <fmt/format.h>

namespace sandlot::control {
namespace {

using store::Exposure;
using store::PortState;
using store::Transaction;
using store::Visibility;

constexpr int64_t kMaxOpenPorts = 128;
// Well below the link's limit, so that a busy public port cannot crowd out commands and files.
constexpr size_t kMaxVisitsPerSandbox = 4096;

void requireRoom(Transaction& transaction, const std::string& sandboxId) {
  if (store::countOpenPorts(transaction, sandboxId) < kMaxOpenPorts) return;
  throw Error(Code::QuotaExceeded,
              fmt::format("the sandbox has {} ports open, which is the limit; close one first",
                          kMaxOpenPorts));
}

}  // namespace

Task<Exposure> Ports::open(Caller caller, std::string sandboxId, uint16_t port,
                           Visibility visibility, store::IdempotencyKey key) {
  return change(std::move(caller), std::move(sandboxId), port, visibility, std::move(key));
}

Task<Exposure> Ports::close(Caller caller, std::string sandboxId, uint16_t port,
                            store::IdempotencyKey key) {
  return change(std::move(caller), std::move(sandboxId), port, std::nullopt, std::move(key));
}

Task<Exposure> Ports::change(Caller caller, std::string sandboxId, uint16_t port,
                             std::optional<Visibility> visibility, store::IdempotencyKey key) {
  co_await sandboxes_.get(caller, sandboxId);
  const Exposure changed = co_await database_.write([&](Transaction& transaction) {
    const Exposure fresh{.sandboxId = sandboxId, .port = port, .createdAt = now()};
    Exposure exposure = store::findExposure(transaction, sandboxId, port).value_or(fresh);
    if (store::claimKey(transaction, caller.organizationId, key, sandboxId)) return exposure;
    if (visibility && exposure.state != PortState::Open) requireRoom(transaction, sandboxId);
    exposure.state = visibility ? PortState::Open : PortState::Closed;
    exposure.visibility = visibility.value_or(exposure.visibility);
    exposure.updatedAt = now();
    store::saveExposure(transaction, exposure);
    return exposure;
  });
  cutUnwelcome(changed);
  co_return changed;
}

Task<std::vector<Exposure>> Ports::list(Caller caller, std::string sandboxId) {
  co_await sandboxes_.get(caller, sandboxId);
  co_return co_await database_.read(
      [&](Transaction& transaction) { return store::listExposures(transaction, sandboxId); });
}

Task<std::optional<Exposure>> Ports::find(std::string sandboxId, uint16_t port) {
  co_return co_await database_.read(
      [&](Transaction& transaction) { return store::findExposure(transaction, sandboxId, port); });
}

std::shared_ptr<Ports::Visit> Ports::beginVisit(const std::string& sandboxId, Visit visit) {
  const auto entry = visitsBySandbox_.try_emplace(sandboxId).first;
  std::list<Visit>& visits = entry->second;
  if (visits.size() >= kMaxVisitsPerSandbox) {
    throw Error(Code::RateLimited,
                fmt::format("the sandbox's ports are serving {} requests, which is the limit; try "
                            "again when some have ended",
                            kMaxVisitsPerSandbox));
  }
  const auto place = visits.insert(visits.end(), std::move(visit));
  return {&*place, [this, entry, place](Visit*) {
            entry->second.erase(place);
            if (entry->second.empty()) visitsBySandbox_.erase(entry);
          }};
}

void Ports::cutUnwelcome(const Exposure& exposure) {
  const auto visits = visitsBySandbox_.find(exposure.sandboxId);
  if (visits == visitsBySandbox_.end()) return;
  for (const Visit& visit : visits->second) {
    const bool admitted = exposure.state == PortState::Open &&
                          (exposure.visibility == Visibility::Public || visit.showedToken);
    if (visit.port == exposure.port && !admitted) visit.cut();
  }
}

}  // namespace sandlot::control

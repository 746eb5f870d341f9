// The part of Sandboxes that only reads.

#include "control/fleet/remote_sandboxes.h"
#include "control/lifecycle/runner.h"
#include "control/sandboxes.h"

namespace sandlot::control {

Task<store::Sandbox> Sandboxes::get(Caller caller, std::string id) {
  const auto entry = find(caller, id);
  if (!entry && !remote_) throw noSuchSandbox(id);
  if (!entry) co_return co_await remote_->get(caller, id);
  entry->noteOngoingUse();
  store::Sandbox record = entry->record;
  if (remote_) showMove(record);
  co_return record;
}

Task<std::vector<store::Sandbox>> Sandboxes::list(Caller caller, store::SandboxFilter filter,
                                                  std::string after, size_t limit) {
  if (filter.templateName) filter.templateName = canonicalTemplateName(*filter.templateName);
  auto page = co_await database_.read([&](store::Transaction& transaction) {
    return store::listSandboxes(transaction, caller.organizationId, filter, after, limit);
  });
  co_return co_await withNews(std::move(page));
}

Task<std::vector<store::Sandbox>> Sandboxes::listByStart(Caller caller, store::SandboxFilter filter,
                                                         store::StartOrder order) {
  if (filter.templateName) filter.templateName = canonicalTemplateName(*filter.templateName);
  auto page = co_await database_.read([&](store::Transaction& transaction) {
    return store::listSandboxes(transaction, caller.organizationId, filter, order);
  });
  co_return co_await withNews(std::move(page));
}

Task<std::vector<store::Sandbox>> Sandboxes::withNews(std::vector<store::Sandbox> page) {
  for (store::Sandbox& record : page) {
    // Accesses move deadlines without being saved.
    const auto entry = runner_->find(record.id);
    if (entry && entry->record.state == record.state) record.expiresAt = entry->record.expiresAt;
  }
  if (remote_) co_await remote_->markLost(page);
  co_return page;
}

Task<std::vector<store::Operation>> Sandboxes::history(Caller caller, std::string id, Time since,
                                                       size_t limit) {
  co_await get(caller, id);
  co_return co_await database_.read([&](store::Transaction& transaction) {
    return store::endedOperations(transaction, id, since, limit);
  });
}

Task<std::string> Sandboxes::console(Caller caller, std::string id) {
  co_await require(caller, id);
  co_return co_await node_.console(id);
}

std::vector<std::string> Sandboxes::ids() const {
  std::vector<std::string> all;
  for (const auto& entry : runner_->entries()) all.push_back(entry->record.id);
  return all;
}

}  // namespace sandlot::control

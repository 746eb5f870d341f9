#include "control/tenancy/overview.h"

#include "store/conditions.h"

namespace sandlot::control {

Task<std::vector<store::Sandbox>> Overview::sandboxes(OverviewFilter filter, std::string after,
                                                      size_t limit) {
  store::Conditions where{"state <> 'deleted'"};
  where.add("organization_id = {}", filter.organizationId);
  if (filter.state) where.add("state = {}", store::kStateNames[*filter.state]);
  where.page(after, limit);
  co_return co_await database_.read([&](store::Transaction& transaction) {
    return store::selectSandboxes(transaction, where.sql, where.parameters);
  });
}

Task<store::Sandbox> Overview::sandbox(std::string id) {
  auto found = co_await database_.read(
      [&](store::Transaction& transaction) { return store::findSandbox(transaction, id); });
  if (!found) throw Error(Code::NotFound, "there is no sandbox " + id);
  co_return std::move(*found);
}

Task<std::vector<store::Operation>> Overview::operations(OverviewFilter filter, std::string after,
                                                         size_t limit) {
  store::Conditions where;
  where.add("organization_id = {}", filter.organizationId);
  where.add("sandbox_id = {}", filter.sandboxId);
  where.page(after, limit);
  co_return co_await database_.read([&](store::Transaction& transaction) {
    return store::selectOperations(transaction, where.sql, where.parameters);
  });
}

Task<store::Operation> Overview::operation(std::string id) {
  auto found = co_await database_.read(
      [&](store::Transaction& transaction) { return store::findOperation(transaction, id); });
  if (!found) throw Error(Code::NotFound, "there is no operation " + id);
  co_return std::move(*found);
}

}  // namespace sandlot::control

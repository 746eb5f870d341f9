#include "cli/bench/simulated_fleet.h"

#include <fmt/format.h>

#include "base/ids.h"
#include "image/release.h"
#include "store/operations.h"
#include "store/placements.h"
#include "store/postgres.h"
#include "store/releases.h"
#include "store/tenants.h"

namespace sandlot::cli {
namespace {

using store::Transaction;

constexpr Duration kRenewalInterval = 6s;
// Filling the database must not outlast it.
constexpr Duration kSimulatedLease = 1h;
constexpr int64_t kCopiesAtOnce = 5000;

image::Release simulatedRelease() {
  image::Release release{.name = "base", .shape = {1, 512, 4096}};
  release.digest = release.computeDigest();
  return release;
}

// Copies the row `id` for each n from `first` to `last`. `changes` are pairs of a column's name and
// its value, in which `uuid` is one that sorts before any real one.
void copyRow(Transaction& transaction, std::string_view table, const std::string& id, int64_t first,
             int64_t last, std::string_view changes) {
  transaction.run(
      fmt::format("INSERT INTO {0} SELECT copy.* FROM {0} original, generate_series($2, $3) n, "
                  "concat('00000000-0000-7000-8000-', lpad(to_hex(n), 12, '0')) uuid, "
                  "jsonb_populate_record(original, jsonb_build_object({1})) copy "
                  "WHERE original.id = $1",
                  table, changes),
      {id, first, last});
}

}  // namespace

SimulatedFleet::SimulatedFleet(const std::string& databaseUrl, int nodeCount)
    : schema_(databaseUrl), database_(store::openPostgres({.url = schema_.url()})) {
  const image::Release release = simulatedRelease();
  for (int number = 0; number < nodeCount; ++number) {
    nodes_.push_back({.id = fmt::format("node_{}", number),
                      .name = fmt::format("simulated-{}", number),
                      .url = "https://127.0.0.1:1",
                      .report = {.version = SANDLOT_VERSION,
                                 .cpus = 64,
                                 .memoryMib = 1 << 20,
                                 .freeMemoryMib = 1 << 19,
                                 .releases = {release.digest},
                                 .pools = {{"pool", release.digest, release.shape, 2, 0, 2}}}});
  }
}

Task<> SimulatedFleet::join() {
  const image::Release release = simulatedRelease();
  const store::TemplateKey key{"", release.name};
  co_await database_->write([&](Transaction& transaction) {
    store::saveTemplate(transaction, {.key = key});
    store::setTag(transaction, key, "latest",
                  store::addRelease(transaction, key, release.digest, release.toJson(), ""));
    for (const store::Node& node : nodes_) store::renewNode(transaction, node, kSimulatedLease);
  });
}

Task<> SimulatedFleet::populate(int64_t sandboxCount) {
  const image::Release release = simulatedRelease();
  store::Sandbox sandbox{.id = newId("sbx_"),
                         .state = store::State::Running,
                         .templateReference = release.name,
                         .templateName = release.name,
                         .templateDigest = release.digest,
                         .shape = release.shape,
                         .placement = {nodes_.front().id, 0, true}};
  store::Operation operation{.id = newId("op_"), .sandboxId = sandbox.id, .completedAt = now()};
  co_await database_->write([&](Transaction& transaction) {
    sandbox.organizationId = store::findManagingOrganization(transaction).value().id;
    operation.organizationId = sandbox.organizationId;
    store::saveSandbox(transaction, sandbox);
    store::saveOperation(transaction, operation);
  });
  const std::string changes = fmt::format(
      "'id', 'sbx_' || uuid, 'started_at', n, 'node_id', 'node_' || n % {}", nodes_.size());
  for (int64_t first = 1; first < sandboxCount; first += kCopiesAtOnce) {
    const int64_t last = std::min(first + kCopiesAtOnce, sandboxCount) - 1;
    co_await database_->write([&](Transaction& transaction) {
      copyRow(transaction, "sandboxes", sandbox.id, first, last, changes);
      copyRow(transaction, "operations", operation.id, first, last,
              "'id', 'op_' || uuid, 'sandbox_id', 'sbx_' || uuid");
    });
  }
  co_await database_->write([&](Transaction& transaction) {
    transaction.run("ANALYZE sandboxes, operations, nodes");
    if (transaction.run("SELECT count(*) FROM sandboxes")[0][0].number() != sandboxCount) {
      throw Error(Code::Internal, "the simulated fleet has the wrong number of sandboxes");
    }
  });
}

Task<> SimulatedFleet::renewLeasesUntil(const bool& stopped) {
  for (size_t turn = 0; !stopped; ++turn) {
    co_await database_->write([&](Transaction& transaction) {
      store::renewNode(transaction, nodes_[turn % nodes_.size()], kSimulatedLease);
    });
    co_await sleepFor(kRenewalInterval / nodes_.size());
  }
}

Task<> SimulatedFleet::claimAndForget(std::string sandboxId) {
  co_await database_->write([&](Transaction& transaction) {
    const std::string nodeId = store::findSandbox(transaction, sandboxId).value().placement.nodeId;
    const auto claimed = store::claimSandboxes(transaction, nodeId);
    if (nodeId.empty() || claimed.size() != 1 || claimed.front().id != sandboxId) {
      throw Error(Code::Internal, "the new sandbox was not given to a node");
    }
    transaction.run("DELETE FROM operations WHERE sandbox_id = $1", {sandboxId});
    transaction.run("DELETE FROM sandboxes WHERE id = $1", {sandboxId});
  });
}

}  // namespace sandlot::cli

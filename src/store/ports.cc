#include "store/ports.h"

namespace sandlot::store {
namespace {

const std::string kPortColumns = "sandbox_id, port, visibility, state, created_at, updated_at";

Exposure portFromRow(const Row& row) {
  return {.sandboxId = row[0].text(),
          .port = static_cast<uint16_t>(row[1].number()),
          .visibility = kVisibilityNames.find(row[2].text()).value(),
          .state = kPortStateNames.find(row[3].text()).value(),
          .createdAt = row[4].time(),
          .updatedAt = row[5].time()};
}

}  // namespace

void saveExposure(Transaction& transaction, const Exposure& exposure) {
  transaction.run(
      "INSERT INTO ports (" + kPortColumns +
          ") VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (sandbox_id, port) DO UPDATE SET "
          "visibility = $3, state = $4, updated_at = $6",
      {exposure.sandboxId, int64_t{exposure.port}, kVisibilityNames[exposure.visibility],
       kPortStateNames[exposure.state], exposure.createdAt, exposure.updatedAt});
}

std::optional<Exposure> findExposure(Transaction& transaction, const std::string& sandboxId,
                                     uint16_t port) {
  const auto rows =
      transaction.run("SELECT " + kPortColumns + " FROM ports WHERE sandbox_id = $1 AND port = $2",
                      {sandboxId, int64_t{port}});
  if (rows.empty()) return std::nullopt;
  return portFromRow(rows.front());
}

std::vector<Exposure> listExposures(Transaction& transaction, const std::string& sandboxId) {
  std::vector<Exposure> exposures;
  for (const Row& row :
       transaction.run("SELECT " + kPortColumns + " FROM ports WHERE sandbox_id = $1 ORDER BY port",
                       {sandboxId})) {
    exposures.push_back(portFromRow(row));
  }
  return exposures;
}

int64_t countOpenPorts(Transaction& transaction, const std::string& sandboxId) {
  const auto rows = transaction.run(
      "SELECT COUNT(*) FROM ports WHERE sandbox_id = $1 AND state = 'open'", {sandboxId});
  return rows.front().front().number();
}

}  // namespace sandlot::store

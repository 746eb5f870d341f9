#include "store/secrets.h"

#include "base/json.h"
#include "store/rows.h"

namespace sandlot::store {
namespace {

const std::string kSecretColumns =
    "id, organization_id, name, version, metadata, sealed_value, created_at, updated_at";

Secret secretFrom(const Row& row) {
  return {.id = row[0].text(),
          .organizationId = row[1].text(),
          .name = row[2].text(),
          .version = row[3].number(),
          .metadata = json::value_to<StringMap>(json::parse(row[4].text())),
          .sealedValue = row[5].text(),
          .createdAt = row[6].time(),
          .updatedAt = row[7].time()};
}

std::optional<CredentialReference> findReferenceBy(Transaction& transaction,
                                                   const std::string& organizationId,
                                                   const std::string& column,
                                                   const std::string& value) {
  const auto rows = transaction.run(
      "SELECT id, request_id, secret_name FROM credential_references "
      "WHERE organization_id = $1 AND " +
          column + " = $2",
      {organizationId, value});
  if (rows.empty()) return std::nullopt;
  const Row& row = rows.front();
  return CredentialReference{row[0].text(), organizationId, row[1].text(), row[2].text()};
}

int64_t countOwned(Transaction& transaction, const std::string& table,
                   const std::string& organizationId) {
  const std::string sql = "SELECT COUNT(*) FROM " + table + " WHERE organization_id = $1";
  return transaction.run(sql, {organizationId}).front().front().number();
}

}  // namespace

void saveSecret(Transaction& transaction, const Secret& secret) {
  transaction.run("INSERT INTO secrets (" + kSecretColumns +
                      ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (id) DO UPDATE SET "
                      "version = $4, metadata = $5, sealed_value = $6, updated_at = $8",
                  {secret.id, secret.organizationId, secret.name, secret.version,
                   json::serialize(json::value_from(secret.metadata)), secret.sealedValue,
                   secret.createdAt, secret.updatedAt});
}

std::optional<Secret> findSecret(Transaction& transaction, const std::string& organizationId,
                                 const std::string& idOrName) {
  const std::string column = idOrName.starts_with(kSecretPrefix) ? "id" : "name";
  const auto rows =
      transaction.run("SELECT " + kSecretColumns + " FROM secrets WHERE organization_id = $1 AND " +
                          column + " = $2",
                      {organizationId, idOrName});
  if (rows.empty()) return std::nullopt;
  return secretFrom(rows.front());
}

std::vector<Secret> listSecrets(Transaction& transaction, const std::string& organizationId,
                                const std::string& after, size_t limit) {
  std::vector<Secret> secrets;
  for (const Row& row : transaction.run(
           "SELECT " + kSecretColumns +
               " FROM secrets WHERE organization_id = $1 AND name > $2 ORDER BY name LIMIT $3",
           {organizationId, after, static_cast<int64_t>(limit)})) {
    secrets.push_back(secretFrom(row));
  }
  return secrets;
}

int64_t countSecrets(Transaction& transaction, const std::string& organizationId) {
  return countOwned(transaction, "secrets", organizationId);
}

bool hasSecrets(Transaction& transaction) {
  return !transaction.run("SELECT id FROM secrets LIMIT 1").empty();
}

void deleteSecret(Transaction& transaction, const std::string& id) {
  transaction.run("DELETE FROM secrets WHERE id = $1", {id});
}

void insertReference(Transaction& transaction, const CredentialReference& reference) {
  transaction.run(
      "INSERT INTO credential_references (id, organization_id, request_id, provider, secret_name, "
      "created_at) VALUES ($1, $2, $3, 'local', $4, $5)",
      {reference.id, reference.organizationId, reference.requestId, reference.secretName, now()});
}

std::optional<CredentialReference> findReference(Transaction& transaction,
                                                 const std::string& organizationId,
                                                 const std::string& id) {
  return findReferenceBy(transaction, organizationId, "id", id);
}

std::optional<CredentialReference> findReferenceByRequest(Transaction& transaction,
                                                          const std::string& organizationId,
                                                          const std::string& requestId) {
  return findReferenceBy(transaction, organizationId, "request_id", requestId);
}

int64_t countReferences(Transaction& transaction, const std::string& organizationId) {
  return countOwned(transaction, "credential_references", organizationId);
}

std::vector<std::string> sandboxesMentioning(Transaction& transaction,
                                             const CredentialReference& reference) {
  return firstColumn(
      transaction.run("SELECT id FROM sandboxes "
                      "WHERE organization_id = $1 AND state <> 'deleted' AND document LIKE $2",
                      {reference.organizationId, "%" + reference.id + "%"}));
}

void deleteReference(Transaction& transaction, const std::string& id) {
  transaction.run("DELETE FROM credential_references WHERE id = $1", {id});
}

}  // namespace sandlot::store

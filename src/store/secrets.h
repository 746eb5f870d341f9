#pragma once

#include <map>

#include "store/database.h"

namespace sandlot::store {

// Of ids. No name begins with it.
inline constexpr std::string_view kSecretPrefix = "sec_";

struct Secret {
  std::string id;
  std::string organizationId;
  std::string name;
  int64_t version = 1;
  std::map<std::string, std::string> metadata;
  std::string sealedValue;
  Time createdAt;
  Time updatedAt;
};

// What a native policy names in place of a secret.
struct CredentialReference {
  std::string id;
  std::string organizationId;
  std::string requestId;
  std::string secretName;
};

// Inserts or replaces.
void saveSecret(Transaction& transaction, const Secret& secret);
std::optional<Secret> findSecret(Transaction& transaction, const std::string& organizationId,
                                 const std::string& idOrName);
// By name, from the one after `after`.
std::vector<Secret> listSecrets(Transaction& transaction, const std::string& organizationId,
                                const std::string& after, size_t limit);
int64_t countSecrets(Transaction& transaction, const std::string& organizationId);
// In any organization.
bool hasSecrets(Transaction& transaction);
void deleteSecret(Transaction& transaction, const std::string& id);

void insertReference(Transaction& transaction, const CredentialReference& reference);
std::optional<CredentialReference> findReference(Transaction& transaction,
                                                 const std::string& organizationId,
                                                 const std::string& id);
std::optional<CredentialReference> findReferenceByRequest(Transaction& transaction,
                                                          const std::string& organizationId,
                                                          const std::string& requestId);
int64_t countReferences(Transaction& transaction, const std::string& organizationId);
// The ids of its organization's undeleted sandboxes whose records hold its id, in whatever field.
std::vector<std::string> sandboxesMentioning(Transaction& transaction,
                                             const CredentialReference& reference);
void deleteReference(Transaction& transaction, const std::string& id);

}  // namespace sandlot::store

#pragma once

#include <string>
#include <string_view>

#include "base/files.h"
#include "egress/inject/vault.h"
#include "store/database.h"

namespace sandlot::control {

// All that the processes of a fleet share beside the database and the bucket.
class ClusterSecret {
 public:
  // It blocks.
  static ClusterSecret load(const fs::path& file);
  // White space around it does not count. Code::InvalidRequest if it is too short.
  explicit ClusterSecret(std::string_view text);

  // 32 bytes, from which gateways and nodes know each other.
  std::string tlsKey() const;
  // The first administrator's.
  std::string nativeApiKey() const;
  std::string e2bApiKey() const;

  // The fleet's vault. Its key is in the database, wrapped; the first call makes it.
  // Code::FailedPrecondition if the database belongs to another secret.
  egress::Vault openVault(store::Transaction& transaction) const;
  // Makes a standalone server's vault the fleet's, in place of any that it has.
  void importVault(store::Transaction& transaction, const egress::Vault& vault) const;

 private:
  std::string derive(std::string_view purpose) const;
  egress::Vault wrapper() const;

  std::string secret_;
};

}  // namespace sandlot::control

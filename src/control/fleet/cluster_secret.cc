#include "control/fleet/cluster_secret.h"

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/text.h"
#include "store/settings.h"

namespace sandlot::control {
namespace {

constexpr size_t kShortestClusterSecret = 32;
constexpr size_t kLongestClusterSecret = 4096;
constexpr size_t kVaultKeyBytes = 32;
constexpr size_t kE2bKeyBytes = 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr const char* kVaultKeySetting = "vault_key";

}  // namespace

ClusterSecret ClusterSecret::load(const fs::path& file) {
  const Fd input = openFile(file);
  std::string text(2 * kLongestClusterSecret, '\0');
  size_t size = 0;
  while (size < text.size()) {
    const size_t count = input.read(std::span(text).subspan(size));
    if (count == 0) break;
    size += count;
  }
  try {
    return ClusterSecret(std::string_view(text).substr(0, size));
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", file.string(), error.what()));
  }
}

ClusterSecret::ClusterSecret(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  secret_ = trim(text);
  if (secret_.size() < kShortestClusterSecret || secret_.size() > kLongestClusterSecret) {
    throw Error(Code::InvalidRequest,
                fmt::format("a cluster secret must have {} to {} random characters; make one with "
                            "`openssl rand -hex 32`",
                            kShortestClusterSecret, kLongestClusterSecret));
  }
}

// HKDF with SHA-256 (RFC 5869), for one block of output.
std::string ClusterSecret::derive(std::string_view purpose) const {
  return hmacSha256(hmacSha256("sandlot cluster v1", secret_), std::string(purpose) + '\x01');
}

std::string ClusterSecret::tlsKey() const { return derive("tls"); }

std::string ClusterSecret::nativeApiKey() const { return toHex(derive("native api key")); }

std::string ClusterSecret::e2bApiKey() const {
  return "e2b_" + toHex(derive("e2b api key").substr(0, kE2bKeyBytes));
}

egress::Vault ClusterSecret::wrapper() const { return egress::Vault(derive("vault key wrap")); }

egress::Vault ClusterSecret::openVault(store::Transaction& transaction) const {
  const std::string fresh = wrapper().wrap(egress::Vault(randomBytes(kVaultKeyBytes)));
  const std::string kept = store::settingOr(transaction, kVaultKeySetting, fresh);
  try {
    return wrapper().unwrap(kept);
  } catch (const Error&) {
    throw Error(Code::FailedPrecondition,
                "this database belongs to a fleet with another cluster secret; give "
                "cluster.secret_file the secret that the fleet first started with");
  }
}

void ClusterSecret::importVault(store::Transaction& transaction, const egress::Vault& vault) const {
  transaction.run("DELETE FROM settings WHERE name = $1", {kVaultKeySetting});
  store::settingOr(transaction, kVaultKeySetting, wrapper().wrap(vault));
}

}  // namespace sandlot::control

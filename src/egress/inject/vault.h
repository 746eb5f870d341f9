#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace sandlot::egress {

// Encrypts values under the installation's key. Sealed text is ASCII, and opens only for the
// `owner` that it was sealed for, so that it is of no use in another tenant's record.
class Vault {
 public:
  // Both block. A file that others may read is refused.
  static std::optional<Vault> load(const fs::path& keyFile);
  static Vault create(const fs::path& keyFile);

  // The key is 32 random bytes.
  explicit Vault(std::string key) : key_(std::move(key)) {}

  // Tells one key from another, and reveals nothing of it.
  std::string keyId() const;

  std::string seal(std::string_view owner, std::string_view plain) const;
  // Code::FailedPrecondition if it was altered, or sealed under another key or for another owner.
  std::string unseal(std::string_view owner, std::string_view sealed) const;

  // The same for another vault's key.
  std::string wrap(const Vault& inner) const { return seal(kWrapOwner, inner.key_); }
  Vault unwrap(std::string_view wrapped) const { return Vault(unseal(kWrapOwner, wrapped)); }

 private:
  static constexpr std::string_view kWrapOwner = "vault key";

  std::string key_;
};

}  // namespace sandlot::egress

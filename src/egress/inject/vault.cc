#include "egress/inject/vault.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"
#include "egress/inject/openssl.h"

// Sealed text is "v1.<key id>.<base64url of salt, ciphertext and tag>". The cipher is AES-256-GCM,
// under a key derived from the installation's, the random salt and the owner. Each such key is used
// once, so the nonce is fixed.
namespace sandlot::egress {
namespace {

constexpr int kKeyFileFormat = 1;
constexpr std::string_view kVersion = "v1";
constexpr size_t kKeyBytes = 32;
constexpr size_t kSaltBytes = 32;
constexpr size_t kTagBytes = 16;
constexpr unsigned char kNonce[12] = {};

class Cipher {
 public:
  Cipher(std::string_view key, std::string_view salt, std::string_view owner, bool encrypts) {
    const std::string derived = hmacSha256(key, fmt::format("seal {}{}{}", kVersion, salt, owner));
    requireOpenSsl(context_ && EVP_CipherInit_ex(context_.get(), EVP_aes_256_gcm(), nullptr,
                                                 asBytes(derived), kNonce, encrypts ? 1 : 0) == 1,
                   "set up a cipher");
  }

  std::string apply(std::string_view input) {
    std::string output(input.size(), '\0');
    int count = 0;
    requireOpenSsl(EVP_CipherUpdate(context_.get(), reinterpret_cast<unsigned char*>(output.data()),
                                    &count, asBytes(input), static_cast<int>(input.size())) == 1,
                   "run a cipher");
    return output;
  }

  std::string takeTag() {
    std::string tag(kTagBytes, '\0');
    requireOpenSsl(finish() && exchangeTag(EVP_CTRL_GCM_GET_TAG, tag), "finish a cipher");
    return tag;
  }

  bool agreesWith(std::string tag) { return exchangeTag(EVP_CTRL_GCM_SET_TAG, tag) && finish(); }

 private:
  bool exchangeTag(int direction, std::string& tag) {
    return EVP_CIPHER_CTX_ctrl(context_.get(), direction, kTagBytes, tag.data()) == 1;
  }

  bool finish() {
    unsigned char unused[EVP_MAX_BLOCK_LENGTH];
    int count = 0;
    return EVP_CipherFinal_ex(context_.get(), unused, &count) == 1;
  }

  Owned<EVP_CIPHER_CTX> context_{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
};

Error unreadable(std::string_view why) {
  return {Code::FailedPrecondition, fmt::format("a stored secret {}; set it again", why)};
}

}  // namespace

std::optional<Vault> Vault::load(const fs::path& keyFile) {
  const auto document = readDocument(keyFile, kKeyFileFormat);
  if (!document) return std::nullopt;
  if ((fs::status(keyFile).permissions() & (fs::perms::group_all | fs::perms::others_all)) !=
      fs::perms::none) {
    throw Error(
        Code::FailedPrecondition,
        fmt::format("other users have access to {0}; run `chmod 600 {0}`", keyFile.string()));
  }
  auto key = fromBase64(getOptional<std::string>(*document, "key").value_or(""));
  if (!key || key->size() != kKeyBytes) {
    throw Error(Code::FailedPrecondition,
                keyFile.string() + " holds no valid key; restore it from a backup");
  }
  return Vault(std::move(*key));
}

Vault Vault::create(const fs::path& keyFile) {
  std::string key = randomBytes(kKeyBytes);
  writeDocument(keyFile, kKeyFileFormat, {{"key", toBase64(key)}});
  return Vault(std::move(key));
}

std::string Vault::keyId() const { return toHex(hmacSha256(key_, "key id").substr(0, 6)); }

std::string Vault::seal(std::string_view owner, std::string_view plain) const {
  std::string bytes = randomBytes(kSaltBytes);
  Cipher cipher(key_, bytes, owner, true);
  bytes += cipher.apply(plain);
  bytes += cipher.takeTag();
  return fmt::format("{}.{}.{}", kVersion, keyId(), toBase64Url(bytes));
}

std::string Vault::unseal(std::string_view owner, std::string_view sealed) const {
  const auto parts = split(sealed, '.');
  if (parts.size() != 3 || parts[0] != kVersion) {
    throw unreadable("is in a format that this Sandlot does not know");
  }
  if (parts[1] != keyId()) throw unreadable("was encrypted under another secrets.key");
  const std::string bytes = fromBase64(parts[2]).value_or("");
  if (bytes.size() < kSaltBytes + kTagBytes) throw unreadable("is damaged");
  Cipher cipher(key_, bytes.substr(0, kSaltBytes), owner, false);
  std::string plain = cipher.apply(bytes.substr(kSaltBytes, bytes.size() - kSaltBytes - kTagBytes));
  if (!cipher.agreesWith(bytes.substr(bytes.size() - kTagBytes))) throw unreadable("is damaged");
  return plain;
}

}  // namespace sandlot::egress

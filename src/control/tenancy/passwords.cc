#include "control/tenancy/passwords.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"

namespace sandlot::control {
namespace {

struct ScryptCost {
  uint64_t blocks = 1 << 15;
  uint64_t blockSize = 8;
  uint64_t passes = 3;
};

std::string scrypt(std::string_view password, std::string_view salt, const ScryptCost& cost) {
  constexpr uint64_t kMaxMemoryBytes = 512 << 20;
  std::string digest(32, '\0');
  if (EVP_PBE_scrypt(password.data(), password.size(),
                     reinterpret_cast<const unsigned char*>(salt.data()), salt.size(), cost.blocks,
                     cost.blockSize, cost.passes, kMaxMemoryBytes,
                     reinterpret_cast<unsigned char*>(digest.data()), digest.size()) != 1) {
    throw Error(Code::Internal, "OpenSSL could not hash the password");
  }
  return digest;
}

}  // namespace

std::string hashPassword(std::string_view password) {
  const ScryptCost cost;
  const std::string salt = randomBytes(16);
  return fmt::format("scrypt${}${}${}${}${}", cost.blocks, cost.blockSize, cost.passes,
                     toBase64(salt), toBase64(scrypt(password, salt, cost)));
}

bool passwordMatches(std::string_view password, const std::optional<std::string>& hash) {
  if (!hash) {
    hashPassword(password);
    return false;
  }
  const auto parts = split(*hash, '$');
  if (parts.size() != 6 || parts[0] != "scrypt") {
    throw Error(Code::Internal, "the stored password has a form that this Sandlot does not know");
  }
  const auto number = [&](size_t index) { return parseNumber<uint64_t>(parts[index]).value(); };
  const ScryptCost cost{number(1), number(2), number(3)};
  return secretsEqual(scrypt(password, fromBase64(parts[4]).value(), cost),
                      fromBase64(parts[5]).value());
}

}  // namespace sandlot::control

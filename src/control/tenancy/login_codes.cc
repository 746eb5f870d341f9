#include "control/tenancy/login_codes.h"

#include "base/ids.h"

namespace sandlot::control {
namespace {

constexpr Duration kLoginCodeLifetime = 2min;
constexpr Duration kHandedLoginLifetime = 12h;

bool wasHandedOver(const store::ApiKey& key) {
  return key.kind == store::KeyKind::Login && (isId(key.name, "key_") || isId(key.name, "login_"));
}

// A code passes its key's name on to the login that it buys.
IssuedKey deriveLogin(const store::ApiKey& from, std::string_view prefix, Duration lifetime) {
  const std::string secret = std::string(prefix) + newKeySecret(Surface::Native);
  return {{.id = newId("login_"),
           .organizationId = from.organizationId,
           .userId = from.userId,
           .name = wasHandedOver(from) ? from.name : from.id,
           .secretHash = hashSecret(secret),
           .createdAt = now(),
           .kind = store::KeyKind::Login,
           .expiresAt = now() + lifetime},
          secret};
}

store::ApiKey requireLoginCode(store::Transaction& transaction, const std::string& code) {
  auto key = store::findApiKeyByHash(transaction, hashSecret(code));
  if (key) inheritEnd(transaction, *key);
  if (!key || !wasHandedOver(*key) || !key->surfaces.empty() || key->revokedAt ||
      key->expiresAt <= now()) {
    throw Error(Code::Unauthorized,
                "this login link was used already or has expired; run `sandlot ui` for a new one");
  }
  return *key;
}

}  // namespace

Task<IssuedKey> issueLoginCode(store::Database& database, Principal by) {
  // Or whoever copied it from a browser could go on renewing it.
  if (wasHandedOver(by.key)) {
    throw Error(Code::Forbidden,
                "a login that came from a link cannot make another; use a key or a password");
  }
  const IssuedKey code = deriveLogin(by.key, "slc_", kLoginCodeLifetime);
  co_await database.write(
      [&](store::Transaction& transaction) { store::insertApiKey(transaction, code.key); },
      Durability::Crash);
  co_return code;
}

Task<IssuedKey> redeemLoginCode(store::Database& database, std::string code) {
  // Anybody may call this, and their guesses must not queue for the writer.
  co_await database.read(
      [&](store::Transaction& transaction) { return requireLoginCode(transaction, code); });
  co_return co_await database.write([&](store::Transaction& transaction) {
    const store::ApiKey spent = requireLoginCode(transaction, code);
    store::revokeApiKey(transaction, spent.id);
    IssuedKey login = deriveLogin(spent, kLoginTokenPrefix, kHandedLoginLifetime);
    login.key.surfaces = {Surface::Native};
    inheritEnd(transaction, login.key);
    store::insertApiKey(transaction, login.key);
    return login;
  });
}

void inheritEnd(store::Transaction& transaction, store::ApiKey& login) {
  if (!wasHandedOver(login) || login.revokedAt) return;
  const auto source = store::findApiKey(transaction, login.name);
  login.revokedAt = source ? source->revokedAt : now();
  if (source && source->expiresAt) login.expiresAt = std::min(login.expiresAt, source->expiresAt);
}

}  // namespace sandlot::control

#include "control/tenancy/logins.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include "base/ids.h"
#include "base/text.h"
#include "control/tenancy/passwords.h"
#include "control/tenancy/rate_limits.h"
#include "control/tenants.h"

namespace sandlot::control {
namespace {

constexpr Duration kLoginLifetime = 7 * 24h;
constexpr Duration kLoginAttemptWindow = 15min;
constexpr int64_t kLoginAttemptsPerAddress = 5;
constexpr int64_t kLoginAttemptsPerAccount = 50;
// Beyond the first, only a source that has none in the queue may join it.
constexpr size_t kOpenQueueLength = 32;
constexpr size_t kMaxQueuedPasswords = 256;
// Those who set a password have a key, so no number of strangers may crowd them out.
const std::string kKeyHolders = "key holders";

// Whoever has one IPv6 address has its whole /64.
std::string sourceOf(const std::string& address) {
  in6_addr parsed{};
  if (inet_pton(AF_INET6, address.c_str(), &parsed) != 1 || IN6_IS_ADDR_V4MAPPED(&parsed)) {
    return address;
  }
  return {reinterpret_cast<const char*>(&parsed), sizeof parsed / 2};
}

// A try counts before it is checked, or many at once would all get through.
void countLoginAttempt(store::Transaction& transaction, const std::string& accountHash,
                       const std::string& address) {
  store::LoginAttempts own{address, 0, now() + kLoginAttemptWindow};
  int64_t total = 0;
  Time firstExpiry = own.expiresAt;
  for (const auto& attempts : store::findLoginAttempts(transaction, accountHash)) {
    if (attempts.address == address) own = attempts;
    total += attempts.count;
    firstExpiry = std::min(firstExpiry, attempts.expiresAt);
  }
  const bool ownAreSpent = own.count >= kLoginAttemptsPerAddress;
  if (ownAreSpent || total >= kLoginAttemptsPerAccount) {
    throw rateLimited("too many wrong passwords were tried for this account",
                      (ownAreSpent ? own.expiresAt : firstExpiry) - now());
  }
  ++own.count;
  store::saveLoginAttempts(transaction, accountHash, own);
}

}  // namespace

Error wrongCredentials() {
  return {Code::Unauthorized,
          "the email or the password is wrong; if the address is in several organizations, name "
          "yours as well"};
}

std::shared_ptr<void> Logins::joinQueue(const std::string& source) {
  const auto found = queuedBySource_.find(source);
  const size_t own = found == queuedBySource_.end() ? 0 : found->second;
  const size_t limit = own == 0 ? kMaxQueuedPasswords : kOpenQueueLength;
  if (source == kKeyHolders ? own >= kOpenQueueLength : queued_ >= limit) {
    throw rateLimited("too many logins are under way", 2s);
  }
  ++queued_;
  ++queuedBySource_[source];
  return {this, [source](Logins* self) {
            --self->queued_;
            if (--self->queuedBySource_[source] == 0) self->queuedBySource_.erase(source);
          }};
}

Task<PasswordCheck> Logins::check(Credentials credentials) {
  const auto place = joinQueue(sourceOf(credentials.address));
  const std::string email = lowerCase(credentials.email);
  // By what was typed, so that the throttle tells nothing about who exists.
  const std::string accountHash = hashSecret(email);
  PasswordCheck outcome;
  outcome.user = co_await database_.write(
      [&](store::Transaction& transaction) {
        countLoginAttempt(transaction, accountHash, credentials.address);
        return store::findUserForLogin(transaction, email, credentials.organization);
      },
      Durability::Crash);
  outcome.matches = co_await hashers_.run([&] {
    return passwordMatches(credentials.password,
                           outcome.user ? outcome.user->passwordHash : std::nullopt);
  });
  if (!outcome.matches) co_return outcome;
  co_await database_.write(
      [&](store::Transaction& transaction) {
        store::deleteLoginAttempts(transaction, accountHash, credentials.address);
      },
      Durability::Crash);
  co_return outcome;
}

Task<Login> Logins::open(store::User user) {
  const std::string token = std::string(kLoginTokenPrefix) + newKeySecret(Surface::Native);
  const store::ApiKey key{.id = newId("login_"),
                          .organizationId = user.organizationId,
                          .userId = user.id,
                          .name = "login",
                          .secretHash = hashSecret(token),
                          .surfaces = {Surface::Native},
                          .createdAt = now(),
                          .kind = store::KeyKind::Login,
                          .expiresAt = now() + kLoginLifetime};
  co_return co_await database_.write([&](store::Transaction& transaction) {
    // The password may have been changed while it was being checked.
    const auto current = store::findUser(transaction, user.id);
    if (!current || current->passwordHash != user.passwordHash) throw wrongCredentials();
    const auto organization = store::findOrganization(transaction, user.organizationId).value();
    refuseIfDisabled(organization);
    store::insertApiKey(transaction, key);
    return Login{{key, organization, current}, token};
  });
}

Task<> Logins::end(Principal principal) {
  if (principal.key.kind != store::KeyKind::Login) {
    throw Error(Code::InvalidRequest, "this is an API key and no login; revoke it instead");
  }
  co_await database_.write(
      [&](store::Transaction& transaction) { store::revokeApiKey(transaction, principal.key.id); },
      Durability::PowerCut, store::Need::Essential);
}

Task<std::string> Logins::hash(std::string password) {
  const auto place = joinQueue(kKeyHolders);
  co_return co_await hashers_.run([&] { return hashPassword(password); });
}

}  // namespace sandlot::control

#include "control/secrets/secrets.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/ids.h"
#include "base/text.h"
#include "control/network/policies.h"
#include "egress/inject/tls_interceptor.h"
#include "egress/policy/policy.h"
#include "store/sandboxes.h"
#include "store/settings.h"

namespace sandlot::control {
namespace {

using store::Secret;
using store::Transaction;

constexpr int64_t kMaxSecrets = 10'000;
constexpr int64_t kMaxReferences = 100'000;
constexpr std::string_view kAuthorityOwner = "interception authority";

std::string ownerOf(const Secret& secret) { return secret.organizationId + " " + secret.id; }

Secret requireSecret(Transaction& transaction, const std::string& organizationId,
                     const std::string& idOrName) {
  auto secret = store::findSecret(transaction, organizationId, lowerCase(idOrName));
  if (!secret) throw Error(Code::NotFound, "there is no secret " + quote(idOrName));
  return std::move(*secret);
}

store::CredentialReference requireReference(Transaction& transaction,
                                            const std::string& organizationId,
                                            const std::string& id, Code otherwise) {
  auto reference = store::findReference(transaction, organizationId, lowerCase(id));
  if (!reference) throw Error(otherwise, "there is no credential reference " + quote(id));
  return std::move(*reference);
}

void requireRoom(int64_t count, int64_t limit, std::string_view what) {
  if (count < limit) return;
  throw Error(
      Code::QuotaExceeded,
      fmt::format("the organization has {} {}, which is the limit; delete one first", limit, what));
}

Task<std::string> valueOf(store::Database& database, const egress::Vault& vault,
                          std::string organizationId, egress::ValuePart part) {
  const Secret secret = co_await database.read([&](Transaction& transaction) {
    std::string name = part.text;
    if (part.kind == egress::ValuePart::Kind::CredentialReference) {
      name = requireReference(transaction, organizationId, part.text, Code::NotFound).secretName;
    }
    return requireSecret(transaction, organizationId, name);
  });
  co_return vault.unseal(ownerOf(secret), secret.sealedValue);
}

}  // namespace

Task<std::unique_ptr<Secrets>> Secrets::open(store::Database& database, fs::path dataDir) {
  const fs::path keyFile = dataDir / "secrets.key";
  auto vault = co_await offload([&] { return egress::Vault::load(keyFile); });
  if (!vault) {
    const bool needed = co_await database.read(&store::hasSecrets);
    if (needed) {
      throw Error(Code::FailedPrecondition,
                  keyFile.string() +
                      " is missing, and the stored secrets cannot be read without it; restore it "
                      "from a backup, or see \"A lost key\" in docs/secrets.md");
    }
    vault = co_await offload([&] { return egress::Vault::create(keyFile); });
  }
  co_return std::make_unique<Secrets>(database, std::move(*vault));
}

Task<std::shared_ptr<egress::Interceptor>> Secrets::makeInterceptor(fs::path extraCaFile) {
  // A new key brings a new authority, which guests learn when they next wake.
  const std::string setting = "interception_authority " + vault_.keyId();
  const std::string fresh = vault_.seal(kAuthorityOwner, egress::Authority::generate());
  const std::string kept = co_await database_.write(
      [&](Transaction& transaction) { return store::settingOr(transaction, setting, fresh); },
      Durability::PowerCut, store::Need::Essential);
  egress::Authority authority(vault_.unseal(kAuthorityOwner, kept));
  const egress::SecretLookup lookUp = [this](std::string organizationId, egress::ValuePart part) {
    return valueOf(database_, vault_, std::move(organizationId), std::move(part));
  };
  co_return co_await egress::makeInterceptor(std::move(authority), std::move(extraCaFile), lookUp);
}

Sealer Secrets::sealer() const {
  return {.seal = std::bind_front(&egress::Vault::seal, vault_),
          .open = std::bind_front(&egress::Vault::unseal, vault_)};
}

Task<> Secrets::requireReferences(std::string organizationId, std::vector<std::string> ids) {
  if (ids.empty()) co_return;
  co_await database_.read([&](Transaction& transaction) {
    for (const std::string& id : ids) {
      requireReference(transaction, organizationId, id, Code::InvalidRequest);
    }
  });
}

Task<Secret> Secrets::create(Caller caller, std::string name, std::string value,
                             Metadata metadata) {
  Secret secret{.id = newId(store::kSecretPrefix),
                .organizationId = caller.organizationId,
                .name = lowerCase(name),
                .metadata = std::move(metadata),
                .createdAt = now()};
  secret.updatedAt = secret.createdAt;
  secret.sealedValue = vault_.seal(ownerOf(secret), value);
  co_await database_.write([&](Transaction& transaction) {
    if (store::findSecret(transaction, secret.organizationId, secret.name)) {
      throw Error(Code::Conflict, "there is a secret " + quote(secret.name) +
                                      " already; update it, or choose another name");
    }
    requireRoom(store::countSecrets(transaction, secret.organizationId), kMaxSecrets, "secrets");
    store::saveSecret(transaction, secret);
  });
  co_return secret;
}

Task<Secret> Secrets::update(Caller caller, std::string idOrName, std::string value,
                             std::optional<Metadata> metadata) {
  co_return co_await database_.write([&](Transaction& transaction) {
    Secret secret = requireSecret(transaction, caller.organizationId, idOrName);
    ++secret.version;
    secret.sealedValue = vault_.seal(ownerOf(secret), value);
    secret.updatedAt = now();
    if (metadata) secret.metadata = *metadata;
    store::saveSecret(transaction, secret);
    return secret;
  });
}

Task<Secret> Secrets::set(Caller caller, std::string name, std::string value,
                          std::optional<Metadata> metadata) {
  try {
    co_return co_await update(caller, name, value, metadata);
  } catch (const Error& error) {
    if (error.code() != Code::NotFound) throw;
  }
  const Metadata first = metadata.value_or(Metadata());
  co_return co_await create(caller, name, value, first);
}

Task<Secret> Secrets::get(Caller caller, std::string idOrName) {
  co_return co_await database_.read([&](Transaction& transaction) {
    return requireSecret(transaction, caller.organizationId, idOrName);
  });
}

Task<std::vector<Secret>> Secrets::list(Caller caller, std::string after, size_t limit) {
  co_return co_await database_.read([&](Transaction& transaction) {
    return store::listSecrets(transaction, caller.organizationId, after, limit);
  });
}

Task<> Secrets::remove(Caller caller, std::string idOrName) {
  const auto work = [&](Transaction& transaction) {
    store::deleteSecret(transaction,
                        requireSecret(transaction, caller.organizationId, idOrName).id);
  };
  co_await database_.write(work, Durability::PowerCut, store::Need::Essential);
}

Task<std::string> Secrets::createReference(Caller caller, std::string requestId,
                                           std::string secretName) {
  const store::CredentialReference fresh{newId(""), caller.organizationId, std::move(requestId),
                                         lowerCase(secretName)};
  co_return co_await database_.write([&](Transaction& transaction) {
    const std::string& organizationId = fresh.organizationId;
    if (const auto earlier =
            store::findReferenceByRequest(transaction, organizationId, fresh.requestId)) {
      if (earlier->secretName == fresh.secretName) return earlier->id;
      throw Error(Code::IdempotencyConflict,
                  "this request_id made a reference to another secret; send a new one");
    }
    requireSecret(transaction, organizationId, fresh.secretName);
    requireRoom(store::countReferences(transaction, organizationId), kMaxReferences,
                "credential references");
    store::insertReference(transaction, fresh);
    return fresh.id;
  });
}

Task<> Secrets::removeReference(Caller caller, std::string id) {
  co_await database_.write([&](Transaction& transaction) {
    const auto reference = requireReference(transaction, caller.organizationId, id, Code::NotFound);
    for (const std::string& sandboxId : store::sandboxesMentioning(transaction, reference)) {
      const auto used = credentialReferencesOf(store::findSandbox(transaction, sandboxId)->network);
      if (std::ranges::count(used, reference.id) == 0) continue;
      throw Error(Code::FailedPrecondition,
                  fmt::format("the network policy of {} uses this reference; change that policy or "
                              "delete that sandbox first",
                              sandboxId));
    }
    store::deleteReference(transaction, reference.id);
  });
}

}  // namespace sandlot::control

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "control/caller.h"
#include "egress/inject/vault.h"
#include "store/secrets.h"

namespace sandlot::egress {
class Interceptor;
}

namespace sandlot::control {

struct Sealer;

// Tenants' secrets and the references to them. A stored value leaves only through the interceptor.
class Secrets {
 public:
  using Metadata = std::map<std::string, std::string>;

  // Reads the data folder's key, or makes one if no secret needs an earlier one.
  static Task<std::unique_ptr<Secrets>> open(store::Database& database, fs::path dataDir);
  Secrets(store::Database& database, egress::Vault vault)
      : database_(database), vault_(std::move(vault)) {}

  // One for the node, which must not outlive this. Real servers' certificates must lead to one of
  // the system's roots, or to one in `extraCaFile` if that is not empty.
  Task<std::shared_ptr<egress::Interceptor>> makeInterceptor(fs::path extraCaFile);

  // For the confidential parts of a policy: literal header values and proxy passwords.
  Sealer sealer() const;
  // Code::InvalidRequest names the first of these references that the organization does not have.
  Task<> requireReferences(std::string organizationId, std::vector<std::string> ids);

  // Names may be in any letter case.
  Task<store::Secret> create(Caller caller, std::string name, std::string value, Metadata metadata);
  // Without metadata it keeps what there is.
  Task<store::Secret> update(Caller caller, std::string idOrName, std::string value,
                             std::optional<Metadata> metadata);
  // Updates it, or creates it if there is none of that name.
  Task<store::Secret> set(Caller caller, std::string name, std::string value,
                          std::optional<Metadata> metadata);
  Task<store::Secret> get(Caller caller, std::string idOrName);
  // By name, from the one after `after`.
  Task<std::vector<store::Secret>> list(Caller caller, std::string after, size_t limit);
  // Works even while rules name it. Their requests are refused from then on.
  Task<> remove(Caller caller, std::string idOrName);

  // Returns the reference's id, which is the same for a repeated request.
  Task<std::string> createReference(Caller caller, std::string requestId, std::string secretName);
  // Code::FailedPrecondition while a sandbox's policy names it.
  Task<> removeReference(Caller caller, std::string id);

 private:
  store::Database& database_;
  egress::Vault vault_;
};

}  // namespace sandlot::control

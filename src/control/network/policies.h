#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/async.h"
#include "base/json.h"

namespace sandlot::egress {
struct Options;
struct Policy;
}  // namespace sandlot::egress

namespace sandlot::control {

// Encrypts the secrets that a policy itself holds. Sealed text is printable, and opens only for the
// organization that it was sealed for.
struct Sealer {
  std::function<std::string(const std::string& organizationId, std::string_view plain)> seal;
  std::function<std::string(const std::string& organizationId, std::string_view sealed)> open;
};

// Turns the `network` of a sandbox's, template's or release's record into the policy in force.
class NetworkPolicies {
 public:
  NetworkPolicies(const egress::Options& options, Sealer sealer);

  // An empty object is the default policy: the public internet. Throws if the record cannot be put
  // in force, as when a profile that it names has gone; the caller must then let nothing out.
  Task<std::shared_ptr<const egress::Policy>> compile(std::string organizationId,
                                                      json::object network);

  // Why compile() would throw, if it would.
  std::optional<Error> problemWith(const std::string& organizationId,
                                   const json::object& network) const;

  // A request as it may be stored: with its secrets sealed. Refuses a proxy or a resolver at an
  // address that sandboxes may not reach.
  json::object seal(const std::string& organizationId, const json::object& requested) const;

  // The operator's default profiles, adjusted by words such as "+pypi -npm".
  std::vector<std::string> selectProfiles(std::string_view adjustments) const;

 private:
  egress::Policy build(const std::string& organizationId, const json::object& network) const;

  std::shared_ptr<const egress::Options> options_;
  Sealer sealer_;
};

// The record for a sandbox: `requested`, or its template's default if that sets no policy. Profiles
// are those of `requested`. Either may be empty.
json::object withTemplateDefault(const json::object& requested, const json::object& ofTemplate);

// The record after an update to `network`. Profiles stay as they were chosen at creation.
json::object withProfilesOf(const json::object& network, const json::object& earlier);

// The ids of the credential references that a record's rules use.
std::vector<std::string> credentialReferencesOf(const json::object& network);

}  // namespace sandlot::control

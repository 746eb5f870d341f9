#pragma once

// What a sandbox may reach. These functions only decide: they look nothing up and dial nothing.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "egress/policy/address.h"
#include "egress/policy/guard.h"
#include "egress/policy/selector.h"

namespace sandlot::egress {

struct Rule {
  bool allows = false;
  Selector selector;
  std::string label;  // For the log: "allow example.com:443".
};

// A piece of a header's value. Literal text is as secret as the others.
struct ValuePart {
  enum class Kind { Literal, SecretName, CredentialReference };
  Kind kind = Kind::Literal;
  std::string text;
};

struct InjectedHeader {
  std::string name;
  std::vector<ValuePart> value;
};

// Headers that the host sets on HTTPS requests. It grants no access.
struct HeaderRule {
  std::string id;  // For the log.
  NamePattern host;
  uint16_t port = 443;
  std::string pathPrefix;            // Empty for all.
  std::vector<std::string> methods;  // Empty for all.
  std::vector<InjectedHeader> headers;
};

struct UpstreamProxy {
  enum class Kind { Http, Socks5 };
  struct Tls {
    std::string serverName;     // Empty for the proxy's host.
    std::string caCertificate;  // PEM. Empty for the system's.
  };
  Kind kind = Kind::Socks5;
  HostAndPort address;
  std::string username;
  std::string password;
  std::optional<Tls> tls;
};

// As constructed, it lets nothing out.
struct Policy {
  std::string organizationId;
  std::vector<Rule> rules;  // The first that matches decides.
  bool allowsByDefault = false;
  std::vector<HeaderRule> headerRules;
  std::vector<NamePattern> interceptionExemptions;
  // A tenant chose these two, so their addresses must pass the Guard when they are dialled.
  std::optional<UpstreamProxy> proxy;
  std::optional<std::vector<Address>> resolvers;  // In place of the operator's. May be none.
};

enum class Protocol { Tcp, Udp };

struct Destination {
  Protocol protocol = Protocol::Tcp;
  Address address;
  uint16_t port = 0;
  // The canonical names that the host itself has resolved to this address for this sandbox.
  std::vector<std::string> resolvedNames;
  // The SNI or Host, without a port, in the guest's first bytes. Empty text if they hold none, and
  // unset until they have been read.
  std::optional<std::string> claimedName;
};

struct Decision {
  bool allowed = false;
  // Decide again with `claimedName` set, before any byte of the guest's leaves. If `allowed`, dial
  // now and let the server speak meanwhile; if not, accept the connection without dialling. An
  // allow rule counts for a claimed name only if it is among `resolvedNames`, so look up one that
  // is missing, if decideLookup() permits.
  bool needsName = false;
  std::string rule;  // For the log: "deny 192.0.2.0/24", "default deny", "guard: ...".
};

// Call it again, with the same destination, for each open connection when the policy changes.
Decision decide(const Policy& policy, const Guard& guard, const Destination& destination);
// Whether a resolver may be asked about this name, in any letter case.
Decision decideLookup(const Policy& policy, std::string_view name);

// Whether TLS to this name, in any letter case, ends on the host so that headers can be set.
bool intercepts(const Policy& policy, std::string_view name, uint16_t port);
inline bool interceptsAny(const Policy& policy) { return !policy.headerRules.empty(); }

struct HeaderMatch {
  const HeaderRule* rule;
  const InjectedHeader* header;
};
// The headers for one request, each from the first rule that sets it. `target` is as in the request
// line. A path that a server could resolve to another place, as with "..", matches no prefix.
std::vector<HeaderMatch> headersFor(const Policy& policy, std::string_view name, uint16_t port,
                                    std::string_view method, std::string_view target);

}  // namespace sandlot::egress

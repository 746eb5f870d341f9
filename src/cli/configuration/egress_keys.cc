#include "cli/configuration/keys.h"

namespace sandlot::cli::configuration {
namespace {

// `parse` returns an empty optional for text that is not `wanted`.
template <typename Parse>
auto readList(const Value& list, Parse parse, const char* example, std::string_view wanted) {
  std::vector<typename decltype(parse(""))::value_type> parsed;
  for (const Value& item : list.items()) {
    const std::string text = item.text(example);
    auto one = parse(text);
    if (!one) item.reject(fmt::format("has {}, which must be {}", quote(text), wanted));
    parsed.push_back(std::move(*one));
  }
  return parsed;
}

void setAllowPrivate(Settings& settings, const Value& value) {
  const auto parse = [](std::string_view text) {
    // "10.1.2.3/8" is more likely a slip than a wish to open sixteen million addresses.
    const auto range = egress::Range::parse(text);
    const auto written = egress::Address::parse(text.substr(0, text.find('/')));
    return range && range->first() == written ? range : std::nullopt;
  };
  settings.egress.allowPrivate = readList(
      value, parse, "10.1.0.0/16", "an address, or a range from its first address: 10.1.0.0/16");
}

void setResolvers(Settings& settings, const Value& value) {
  const auto parse = [](std::string_view text) {
    const auto resolver = egress::HostAndPort::parse(text, 53);
    return resolver && egress::Address::parse(resolver->host) ? resolver : std::nullopt;
  };
  settings.egress.resolvers = readList(value, parse, "10.0.0.2", "an address, or ADDRESS:PORT");
  if (settings.egress.resolvers.empty()) value.reject("is empty; leave it out to use the host's");
}

void setUpstreamProxy(Settings& settings, const Value& value) {
  settings.egress.proxy = egress::parseProxyUrl(value.text("http://proxy.example.com:3128"));
  if (!settings.egress.proxy) {
    value.reject("must be http://HOST:PORT or socks5://HOST:PORT, with USER:PASSWORD@ if need be");
  }
}

egress::Profile readProfile(const Value& table) {
  egress::Profile profile;
  for (const auto& [name, value] : table.members()) {
    if (name == "default") {
      profile.isDefault = value.flag();
    } else if (name == "allow") {
      profile.allow =
          readList(value, egress::Selector::parse, "example.com", egress::kSelectorForms);
    } else if (name == "tls_interception_exemptions") {
      profile.interceptionExemptions =
          readList(value, egress::NamePattern::parse, "example.com", "a domain or a wildcard");
    } else {
      value.reject("is not a known key; the keys are default, allow, tls_interception_exemptions");
    }
  }
  return profile;
}

void setProfiles(Settings& settings, const Value& value) {
  for (const auto& [name, table] : value.members()) {
    const bool isWord =
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == name.npos;
    if (name.empty() || !isWord) table.reject("must be named with a-z, 0-9, '-' and '_'");
    settings.egress.profiles[name] = readProfile(table);
  }
}

}  // namespace

Keys egressKeys() {
  // clang-format off
  return {
    {"egress.allow_private", {"",
      "A list of private ranges that sandboxes may reach, for every tenant",
      setAllowPrivate}},
    {"egress.resolvers", {"Those of `/etc/resolv.conf`",
      "A list of `ADDRESS` or `ADDRESS:PORT`. They may be private",
      setResolvers}},
    {"egress.upstream_proxy", {"",
      "`http://` or `socks5://[USER:PASSWORD@]HOST:PORT`, for all TCP. The host still resolves "
      "names and gives it addresses. UDP is then denied",
      setUpstreamProxy}},
    {"egress.profiles", {"",
      "An `[egress.profiles.NAME]` table for each profile, with `allow`, `default` and "
      "`tls_interception_exemptions`",
      setProfiles}},
    {"egress.extra_ca_file", {"",
      "More roots for verifying the servers that get secrets",
      [](auto& to, auto& value) { to.egress.extraCaFile = value.path(); }}},
    {"egress.max_connections", {"`1024`",
      "TCP connections and UDP flows that one sandbox may have open. A hostile guest can make "
      "each connection hold about 0.6 MiB of the server's memory",
      [](auto& to, auto& value) { to.egress.maxConnections = value.number(1, 1 << 16); }}},
    {"egress.max_mbit_per_second", {"`0`",
      "For each sandbox, in each direction, lookups included. 0 is no cap",
      [](auto& to, auto& value) { to.egress.maxMegabitsPerSecond = value.number(0, 1 << 20); }}},
  };
  // clang-format on
}

}  // namespace sandlot::cli::configuration

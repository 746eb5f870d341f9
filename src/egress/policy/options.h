#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "egress/policy/policy.h"

namespace sandlot::egress {

// An operator's named allow list.
struct Profile {
  bool isDefault = false;
  std::vector<Selector> allow;
  std::vector<NamePattern> interceptionExemptions;
};

// The configuration's [egress] table. The operator's resolvers and proxy need not pass the Guard.
struct Options {
  std::vector<Range> allowPrivate;
  std::map<std::string, Profile> profiles;
  std::vector<HostAndPort> resolvers;  // Addresses. Empty for those of /etc/resolv.conf.
  uint32_t maxConnections = 1024;      // For each sandbox: TCP connections and UDP flows at once.
  uint32_t maxMegabitsPerSecond = 0;   // For each sandbox, in each direction. 0 for no cap.
  std::optional<UpstreamProxy> proxy;
  std::filesystem::path extraCaFile;  // More roots for the servers that get secrets.
};

// "http://[user:password@]host:port" or "socks5://...", with percent escapes in the credentials.
std::optional<UpstreamProxy> parseProxyUrl(std::string_view url);

}  // namespace sandlot::egress

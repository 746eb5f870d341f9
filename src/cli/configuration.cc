#include "cli/configuration.h"

#include <algorithm>

#include "cli/configuration/fleet.h"
#include "cli/configuration/keys.h"

namespace sandlot::cli {
namespace {

using configuration::allKeys;
using configuration::Value;

constexpr size_t kMaxFileBytes = 1 << 20;

std::vector<std::string_view> keysUnder(const std::string& prefix) {
  std::vector<std::string_view> keys;
  for (const auto& [key, described] : allKeys()) {
    if (key.starts_with(prefix)) keys.emplace_back(key);
  }
  return keys;
}

std::string adviceOnUnknown(const std::string& prefix, const std::string& name) {
  if (!prefix.empty() && allKeys().contains(name)) return "move it above the first [table]";
  return fmt::format("the keys are {}", fmt::join(keysUnder(prefix), ", "));
}

void applyTable(Settings& settings, const Value& table, const std::string& prefix) {
  for (const auto& [name, value] : table.members()) {
    if (const auto key = allKeys().find(value.key()); key != allKeys().end()) {
      key->second.set(settings, value);
    } else if (const auto inner = keysUnder(value.key() + "."); inner.empty()) {
      value.reject("is not a known key; " + adviceOnUnknown(prefix, name));
    } else if (value.isTable()) {
      applyTable(settings, value, value.key() + ".");
    } else {
      value.reject(fmt::format("must be a table, with {}", fmt::join(inner, ", ")));
    }
  }
}

fs::path chooseFolder(const std::optional<std::string>& flag, const char* variable,
                      const fs::path& otherwise) {
  const fs::path folder = flag.value_or(environmentVariable(variable).value_or(otherwise));
  if (folder.empty()) {
    throw Error(Code::InvalidRequest, fmt::format("there is no home folder; set {}", variable));
  }
  return fs::absolute(folder);
}

std::string chooseText(const std::optional<std::string>& flag, const char* variable,
                       const std::string& otherwise) {
  return flag.value_or(environmentVariable(variable).value_or(otherwise));
}

void applyFleetFlags(Settings& settings, const ServerFlags& flags) {
  settings.role = flags.role.value_or(settings.role);
  settings.logFormat = flags.logFormat.value_or(settings.logFormat);
  settings.metricsListen = flags.metricsListen.value_or(settings.metricsListen);
  ClusterSettings& cluster = settings.cluster;
  cluster.listen = flags.clusterListen.value_or(cluster.listen);
  cluster.advertise = chooseText(flags.advertise, "SANDLOT_ADVERTISE", cluster.advertise);
  cluster.nodeName = chooseText(flags.nodeName, "SANDLOT_NODE_NAME", cluster.nodeName);
  if (!cluster.advertise.empty()) checkAdvertised(cluster.advertise);
  if (!cluster.nodeName.empty()) checkNodeName(cluster.nodeName);
}

}  // namespace

const configuration::Keys& configuration::allKeys() {
  static const Keys all = [] {
    Keys keys = serverKeys();
    for (Keys more : {hostKeys(), buildKeys(), egressKeys(), fleetKeys()}) keys.merge(more);
    return keys;
  }();
  return all;
}

std::optional<std::string> environmentVariable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

// The specification has a relative path in an XDG variable ignored.
fs::path xdgFolder(const char* variable, const char* underHome) {
  const fs::path chosen = environmentVariable(variable).value_or("");
  if (chosen.is_absolute()) return chosen / "sandlot";
  const fs::path home = configuration::homeFolder();
  return home.empty() ? home : home / underHome / "sandlot";
}

std::string readSmallFile(const fs::path& file, std::string_view what) {
  std::error_code ignored;
  if (fs::is_directory(file, ignored)) throwSystemError("read " + file.string(), EISDIR);
  const Fd input = openFile(file);
  std::string text;
  std::array<char, 4096> buffer{};
  while (const size_t count = input.read(buffer)) {
    if (text.append(buffer.data(), count).size() > kMaxFileBytes) {
      throw Error(Code::InvalidRequest,
                  fmt::format("{}: {} may be 1 MiB at most", file.string(), what));
    }
  }
  return text;
}

void applyConfiguration(Settings& settings, std::string_view text, const fs::path& file) {
  applyTable(settings, configuration::parseToml(text, file), "");
  image::validate(settings.images);
  if (settings.tlsCertificate.empty() != settings.tlsKey.empty()) {
    throw Error(Code::InvalidRequest, file.string() + ": [tls] needs both certificate and key");
  }
}

Settings loadSettings(const ServerFlags& flags) {
  Settings settings;
  settings.dataDir = xdgFolder("XDG_DATA_HOME", ".local/share");
  settings.cacheDir = xdgFolder("XDG_CACHE_HOME", ".cache");

  const fs::path folder = xdgFolder("XDG_CONFIG_HOME", ".config");
  const fs::path file = flags.config.value_or(folder / "config.toml");
  std::error_code ignored;
  if (flags.config || (!folder.empty() && fs::exists(file, ignored))) {
    applyConfiguration(settings, readSmallFile(file, "a configuration"), file);
  }

  settings.dataDir = chooseFolder(flags.dataDir, "SANDLOT_DATA_DIR", settings.dataDir);
  settings.cacheDir = chooseFolder(flags.cacheDir, "SANDLOT_CACHE_DIR", settings.cacheDir);
  const fs::path installed = settings.programsDir() / "firecracker";
  if (settings.vmm.firecrackerPath == "firecracker" && fs::exists(installed, ignored)) {
    settings.vmm.firecrackerPath = installed;
  }
  settings.listen = flags.listen.value_or(settings.listen);
  settings.dataListen = flags.dataListen.value_or(settings.dataListen);
  settings.vmm.kind = flags.vmm.value_or(settings.vmm.kind);
  settings.vmm.accelerator = flags.accelerator.value_or(settings.vmm.accelerator);
  settings.logLevel = flags.logLevel.value_or(settings.logLevel);
  settings.keepRunning = flags.keepRunning.value_or(settings.keepRunning);
  settings.allowEmulatedRemote = flags.allowEmulatedRemote.value_or(settings.allowEmulatedRemote);
  applyFleetFlags(settings, flags);
  return settings;
}

}  // namespace sandlot::cli

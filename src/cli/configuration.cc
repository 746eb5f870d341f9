#include "cli/configuration.h"

#include <pwd.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/json.h"
#include "base/text.h"
#include "http/url.h"

namespace sandlot::cli {
namespace {

constexpr size_t kMaxFileBytes = 1 << 20;
constexpr int64_t kMaxCapacityMib = int64_t{1} << 32;

fs::path homeFolder() {
  if (const auto home = environmentVariable("HOME")) return *home;
  if (const passwd* account = getpwuid(getuid())) return account->pw_dir;
  return {};
}

// The specification has a relative path in an XDG variable ignored.
fs::path xdgFolder(const char* variable, const char* underHome) {
  const fs::path chosen = environmentVariable(variable).value_or("");
  if (chosen.is_absolute()) return chosen / "sandlot";
  const fs::path home = homeFolder();
  return home.empty() ? home : home / underHome / "sandlot";
}

bool isHostName(std::string_view name) {
  constexpr size_t kMaxLabel = 63;
  constexpr size_t kMaxName = 214;  // DNS allows 253, and a port and an id go in front.
  const auto isLabel = [](std::string_view label) {
    return !label.empty() && label.size() <= kMaxLabel &&
           label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == label.npos;
  };
  const auto labels = split(name, '.');
  const bool isAddress = parseNumber<unsigned>(labels.back()).has_value();
  return name.size() <= kMaxName && !isAddress && std::ranges::all_of(labels, isLabel);
}

// One value of the file. Asking for it as what it is not throws.
class Value {
 public:
  Value(const fs::path& file, std::string key, const toml::node& node)
      : file_(file), key_(std::move(key)), node_(node) {}

  [[noreturn]] void reject(std::string_view problem) const {
    throw Error(Code::InvalidRequest, fmt::format("{}:{}: {} {}", file_.string(),
                                                  node_.source().begin.line, quote(key_), problem));
  }

  bool flag() const {
    if (!node_.is_boolean()) reject("must be true or false, without quotes");
    return node_.as_boolean()->get();
  }

  int64_t number(int64_t least, int64_t most) const {
    const auto value = node_.value_exact<int64_t>();
    if (!value || *value < least || *value > most) {
      reject(fmt::format("must be a whole number from {} to {}, without quotes", least, most));
    }
    return *value;
  }

  std::string text(std::string_view example) const {
    const std::string value = node_.value_exact<std::string>().value_or("");
    if (value.empty() || value.find('\0') != std::string::npos) {
      reject(fmt::format("must be a string such as \"{}\"", example));
    }
    return value;
  }

  fs::path path() const {
    const std::string value = text("/var/lib/sandlot");
    if (value.starts_with("~/")) return homeFolder() / value.substr(2);
    return fs::absolute(file_).parent_path() / value;
  }

  // A bare name is left for a search of PATH.
  std::string program() const {
    const std::string value = text("/usr/local/bin/program");
    return value.find('/') == std::string::npos ? value : path().string();
  }

  std::string address() const {
    std::string value = text("127.0.0.1:8080");
    try {
      http::Endpoint::parse(value);
    } catch (const Error& error) {
      reject(std::string("is wrong: ") + error.what());
    }
    return value;
  }

  std::string domain() const {
    const std::string value = lowerCase(text("sandboxes.example.com"));
    const auto parts = split(value, ':');
    const bool hasGoodPort = parts.size() == 2 && parseNumber<uint16_t>(parts[1]) > 0;
    if (!isHostName(parts[0]) || (parts.size() > 1 && !hasGoodPort)) {
      reject(
          "must be a DNS name, with a port or without, such as \"sandboxes.example.com:443\"; "
          "leave out any scheme and \"*.\"");
    }
    return value;
  }

  Duration duration() const {
    const auto value = parseDuration(text("5m"));
    if (!value) reject("must be a positive number and s, m, h or d, such as \"5m\"");
    return *value;
  }

  template <typename Enum, size_t Count>
  Enum choice(const EnumNames<Enum, Count>& names) const {
    const auto value = names.find(lowerCase(node_.value_exact<std::string>().value_or("")));
    if (!value) reject(fmt::format("must be one of \"{}\"", fmt::join(names.names, "\", \"")));
    return *value;
  }

  std::vector<Value> items() const {
    if (!node_.is_array()) reject("must be a list");
    std::vector<Value> values;
    for (const toml::node& item : *node_.as_array()) values.emplace_back(file_, key_, item);
    return values;
  }

  std::vector<std::pair<std::string, Value>> members() const {
    if (!node_.is_table()) reject("must be a table");
    std::vector<std::pair<std::string, Value>> values;
    for (const auto& [name, node] : *node_.as_table()) {
      values.emplace_back(name.str(), Value(file_, key_ + "." + std::string(name.str()), node));
    }
    return values;
  }

 private:
  const fs::path& file_;
  std::string key_;
  const toml::node& node_;
};

store::WarmPool readPool(const Value& table) {
  store::WarmPool pool;
  std::optional<int64_t> ready;
  for (const auto& [name, value] : table.members()) {
    if (name == "template") {
      pool.templateName = value.text("base");
    } else if (name == "vcpu") {
      pool.vcpus = value.number(1, 32);
    } else if (name == "memory_mib") {
      pool.memoryMib = value.number(512, 1 << 20);
    } else if (name == "disk_mib") {
      pool.diskMib = value.number(1, 4 << 20);
    } else if (name == "ready") {
      ready = value.number(0, store::kLargestPool);
    } else if (name == "min_ready" || name == "max_ready") {
      (name == "min_ready" ? pool.least : pool.most) = value.number(0, store::kLargestPool);
      pool.followsDemand = true;
    } else {
      value.reject(
          "is not a known key; the keys are template, ready, min_ready, max_ready, vcpu, "
          "memory_mib, disk_mib");
    }
  }
  if (pool.templateName.empty()) table.reject("needs a template");
  if (ready.has_value() == pool.followsDemand || pool.least > pool.most) {
    table.reject("needs either ready, or a max_ready that is no less than min_ready");
  }
  if (ready) pool.least = pool.most = *ready;
  return pool;
}

void setPools(Settings& settings, const Value& value) {
  settings.pools.clear();
  for (const Value& table : value.items()) settings.pools.push_back(readPool(table));
}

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

void addTexts(StringMap& to, const Value& table, const char* example) {
  for (const auto& [name, value] : table.members()) to[name] = value.text(example);
}

void setPlainHttp(Settings& settings, const Value& value) {
  for (const Value& item : value.items())
    settings.images.plainHttp.push_back(item.text("registry.example.com:5000"));
}

using Setter = void (*)(Settings&, const Value&);

const std::map<std::string, Setter>& setters() {
  // clang-format off
  static const std::map<std::string, Setter> all{
    {"data_dir", [](auto& to, auto& value) { to.dataDir = value.path(); }},
    {"cache_dir", [](auto& to, auto& value) { to.cacheDir = value.path(); }},
    {"listen", [](auto& to, auto& value) { to.listen = value.address(); }},
    {"data_listen", [](auto& to, auto& value) { to.dataListen = value.address(); }},
    {"domain", [](auto& to, auto& value) { to.domain = value.domain(); }},
    {"tls.certificate", [](auto& to, auto& value) { to.tlsCertificate = value.path(); }},
    {"tls.key", [](auto& to, auto& value) { to.tlsKey = value.path(); }},
    {"keep_running", [](auto& to, auto& value) { to.keepRunning = value.flag(); }},
    {"allow_emulated_remote", [](auto& to, auto& value) { to.allowEmulatedRemote = value.flag(); }},
    {"log_level", [](auto& to, auto& value) { to.logLevel = value.choice(log::kLevelNames); }},
    {"vmm.kind", [](auto& to, auto& value) { to.vmm.kind = value.choice(vmm::kKindNames); }},
    {"vmm.accel",
     [](auto& to, auto& value) { to.vmm.accelerator = value.choice(vmm::kAcceleratorNames); }},
    {"vmm.confinement",
     [](auto& to, auto& value) { to.vmm.confinement = value.choice(vmm::kConfinementNames); }},
    {"vmm.qemu_path", [](auto& to, auto& value) { to.vmm.qemuPath = value.program(); }},
    {"vmm.firecracker_path",
     [](auto& to, auto& value) { to.vmm.firecrackerPath = value.program(); }},
    {"vmm.jailer_path", [](auto& to, auto& value) { to.vmm.jailerPath = value.program(); }},
    {"vmm.jail_first_uid",
     [](auto& to, auto& value) { to.vmm.jailUids.first = value.number(1000, INT32_MAX); }},
    {"vmm.jail_uid_count",
     [](auto& to, auto& value) { to.vmm.jailUids.count = value.number(1, 1 << 20); }},
    {"vmm.firecracker_disk_mib_per_second",
     [](auto& to, auto& value) { to.vmm.diskLimits.mibPerSecond = value.number(0, 1 << 20); }},
    {"vmm.firecracker_disk_iops",
     [](auto& to, auto& value) { to.vmm.diskLimits.operationsPerSecond = value.number(0, 1 << 30); }},
    {"capacity.memory_mib",
     [](auto& to, auto& value) { to.capacityMemoryMib = value.number(1, kMaxCapacityMib); }},
    {"pools", setPools},
    {"builds.concurrent", [](auto& to, auto& value) { to.builds.concurrent = value.number(1, 1024); }},
    {"builds.timeout", [](auto& to, auto& value) { to.builds.timeout = value.duration(); }},
    {"builds.disk_mib", [](auto& to, auto& value) { to.builds.diskMib = value.number(64, 4 << 20); }},
    {"builds.uploads_mib",
     [](auto& to, auto& value) { to.builds.uploadsMib = value.number(1, kMaxCapacityMib); }},
    {"images.plain_http", setPlainHttp},
    {"images.mirrors",
     [](auto& to, auto& value) { addTexts(to.images.mirrors, value, "mirror.example.com"); }},
    {"images.templates", [](auto& to, auto& value) { addTexts(to.images.templates, value, "base"); }},
    {"images.max_unpacked_mib",
     [](auto& to, auto& value) { to.images.limits.unpackedBytes = value.number(1, 1 << 24) << 20; }},
    {"images.max_entries",
     [](auto& to, auto& value) { to.images.limits.entries = value.number(1, 100'000'000); }},
    {"egress.allow_private", setAllowPrivate},
    {"egress.resolvers", setResolvers},
    {"egress.upstream_proxy", setUpstreamProxy},
    {"egress.profiles", setProfiles},
    {"egress.extra_ca_file", [](auto& to, auto& value) { to.egress.extraCaFile = value.path(); }},
    {"egress.max_connections",
     [](auto& to, auto& value) { to.egress.maxConnections = value.number(1, 1 << 16); }},
    {"egress.max_mbit_per_second",
     [](auto& to, auto& value) { to.egress.maxMegabitsPerSecond = value.number(0, 1 << 20); }},
    {"sessions.attach_token_ttl",
     [](auto& to, auto& value) { to.attachTokenLifetime = value.duration(); }},
  };
  // clang-format on
  return all;
}

std::vector<std::string_view> keysUnder(const std::string& prefix) {
  std::vector<std::string_view> keys;
  for (const auto& [key, setter] : setters()) {
    if (key.starts_with(prefix)) keys.emplace_back(key);
  }
  return keys;
}

std::string adviceOnUnknown(const std::string& prefix, const std::string& name) {
  if (!prefix.empty() && setters().contains(name)) return "move it above the first [table]";
  return fmt::format("the keys are {}", fmt::join(keysUnder(prefix), ", "));
}

void applyTable(Settings& settings, const toml::table& table, const std::string& prefix,
                const fs::path& file) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    const Value value(file, key, node);
    if (const auto setter = setters().find(key); setter != setters().end()) {
      setter->second(settings, value);
    } else if (const auto inner = keysUnder(key + "."); inner.empty()) {
      value.reject("is not a known key; " + adviceOnUnknown(prefix, std::string(name.str())));
    } else if (node.is_table()) {
      applyTable(settings, *node.as_table(), key + ".", file);
    } else {
      value.reject(fmt::format("must be a table, with {}", fmt::join(inner, ", ")));
    }
  }
}

// Reads one byte past the limit at most, so that a wrong path such as /dev/zero does no harm.
std::string readConfiguration(const fs::path& file) {
  std::error_code ignored;
  if (fs::is_directory(file, ignored)) throwSystemError("read " + file.string(), EISDIR);
  const Fd input = openFile(file);
  std::string text;
  std::array<char, 4096> buffer{};
  while (const size_t count = input.read(buffer)) {
    if (text.append(buffer.data(), count).size() > kMaxFileBytes) {
      throw Error(Code::InvalidRequest, file.string() + ": a configuration may be 1 MiB at most");
    }
  }
  return text;
}

fs::path chooseFolder(const std::optional<std::string>& flag, const char* variable,
                      const fs::path& otherwise) {
  const fs::path folder = flag.value_or(environmentVariable(variable).value_or(otherwise));
  if (folder.empty()) {
    throw Error(Code::InvalidRequest, fmt::format("there is no home folder; set {}", variable));
  }
  return fs::absolute(folder);
}

}  // namespace

std::optional<std::string> environmentVariable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

void applyConfiguration(Settings& settings, std::string_view text, const fs::path& file) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw Error(Code::InvalidRequest, file.string() + ":1: the file is UTF-16; save it as UTF-8");
  }
  try {
    applyTable(settings, toml::parse(text), "", file);
  } catch (const toml::parse_error& error) {
    const auto lines = split(text, '\n');
    const size_t line = std::clamp<size_t>(error.source().begin.line, 1, lines.size());
    throw Error(Code::InvalidRequest,
                fmt::format("{}:{}: {} is not valid TOML. {}", file.string(), line,
                            quote(trim(lines[line - 1])), error.description()));
  }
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
    applyConfiguration(settings, readConfiguration(file), file);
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
  return settings;
}

}  // namespace sandlot::cli

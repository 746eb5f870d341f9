#include "cli/configuration.h"

#include <gmock/gmock.h>

#include "base/defer.h"
#include "base/ids.h"
#include "cli/configuration/fleet.h"

namespace sandlot::cli {
namespace {

using testing::StartsWith;

Settings parse(std::string_view text) {
  Settings settings;
  applyConfiguration(settings, text, "/etc/sandlot/a.toml");
  return settings;
}

std::string errorOf(std::string_view text) {
  try {
    parse(text);
  } catch (const Error& error) {
    return std::string(error.what()).substr(std::string_view("/etc/sandlot/").size());
  }
  return "accepted";
}

TEST(Configuration, SetsEveryKeyFromAWindowsFile) {
  const Settings settings = parse(
      "\xEF\xBB\xBF"
      "data_dir = 'data'\r\ncache_dir = '/cache'\r\nlisten = '[::]:1'\r\ndata_listen = 'host:2'\r\n"
      "keep_running = true\r\nallow_emulated_remote = true\r\nlog_level = 'Debug'\r\n"
      "[vmm]\r\nkind = 'qemu'\r\naccel = 'tcg'\r\nconfinement = 'landlock'\r\n"
      "qemu_path = 'bin/qemu'\r\n[capacity]\r\nmemory_mib = 8_192\r\n"
      "[sessions]\r\nattach_token_ttl = '1.5m'");
  EXPECT_EQ(settings.dataDir, "/etc/sandlot/data");
  EXPECT_EQ(settings.cacheDir, "/cache");
  EXPECT_EQ(settings.listen, "[::]:1");
  EXPECT_EQ(settings.dataListen, "host:2");
  EXPECT_TRUE(settings.keepRunning);
  EXPECT_TRUE(settings.allowEmulatedRemote);
  EXPECT_EQ(settings.logLevel, log::Level::Debug);
  EXPECT_EQ(settings.vmm.kind, vmm::Kind::Qemu);
  EXPECT_EQ(settings.vmm.accelerator, vmm::Accelerator::Tcg);
  EXPECT_EQ(settings.vmm.confinement, vmm::Confinement::Landlock);
  EXPECT_EQ(settings.vmm.qemuPath, "/etc/sandlot/bin/qemu");
  EXPECT_EQ(settings.capacityMemoryMib, 8192);
  EXPECT_EQ(settings.attachTokenLifetime, 90s);
}

TEST(Configuration, LeavesABareProgramForThePath) {
  EXPECT_EQ(parse("vmm.qemu_path = 'qemu-kvm'").vmm.qemuPath, "qemu-kvm");
}

TEST(Configuration, NamesTheLineAndTheKey) {
  const std::pair<const char*, const char*> cases[] = {
      {"\nlisen = 'a:1'", "a.toml:2: 'lisen' is not a known key; the keys are allow_"},
      {"[vmm]\n\nlisten = 'a:1'", "a.toml:3: 'vmm.listen' is not a known key; move it above"},
      {"\n[vm]", "a.toml:2: 'vm' is not a known key"},
      {"vmm = 'qemu'", "a.toml:1: 'vmm' must be a table, with vmm.accel"},
      {"[vmm]\nkind = 'xen'", "a.toml:2: 'vmm.kind' must be one of \"auto\", \"firecracker\""},
      {"keep_running = 'true'", "a.toml:1: 'keep_running' must be true or false"},
      {"listen = 8080", "a.toml:1: 'listen' must be a string such as"},
      {"listen = 'a:99999'", "a.toml:1: 'listen' is wrong: 'a:99999' is not a host and a port"},
      {"data_dir = ''", "a.toml:1: 'data_dir' must be a string"},
      {"capacity.memory_mib = 0", "a.toml:1: 'capacity.memory_mib' must be a whole number"},
      {"sessions.attach_token_ttl = '5'", "a.toml:1: 'sessions.attach_token_ttl' must be a pos"},
      {"\r\nlog_level = info\r\n", "a.toml:2: 'log_level = info' is not valid TOML"},
      {"\xFF\xFEl", "a.toml:1: the file is UTF-16"}};
  for (const auto& [text, expected] : cases) EXPECT_THAT(errorOf(text), StartsWith(expected));
}

constexpr std::string_view kFleetFile = R"(
role = "Node"
public_url = "https://API.example.com/"
public_data_url = "http://[::1]:90"
log_format = "json"
metrics_listen = "0.0.0.0:9090"
[cluster]
secret_file = "secret"
listen = "[::]:7"
advertise = "node-1:8"
node_name = "one"
lease = "5s"
cache_mib = 0
[postgres]
url = "postgresql://db/sandlot"
password_file = "/password"
connections = 3
[s3]
endpoint = "http://s3:9000"
bucket = "b"
region = "r"
prefix = ""
credentials_file = "/credentials"
ca_file = "/s3.pem"
[kubernetes]
enabled = true
namespace = "n"
url = "https://k:6443"
token_file = "/token"
ca_file = "/k.pem"
)";

TEST(Configuration, SetsAFleetsKeys) {
  const Settings settings = parse(kFleetFile);
  EXPECT_EQ(settings.role, Role::Node);
  EXPECT_EQ(settings.publicUrl, "https://API.example.com");
  EXPECT_EQ(settings.publicDataUrl, "http://[::1]:90");
  EXPECT_EQ(settings.logFormat, log::Format::Json);
  EXPECT_EQ(settings.metricsListen, "0.0.0.0:9090");
  const auto& [secretFile, listen, advertise, name, lease, cacheMib] = settings.cluster;
  EXPECT_EQ(std::tie(secretFile, listen, advertise, name, lease, cacheMib),
            std::make_tuple("/etc/sandlot/secret", "[::]:7", "node-1:8", "one", 5s, 0));
  const store::PostgresOptions& postgres = settings.postgres;
  EXPECT_EQ(std::tie(postgres.url, postgres.passwordFile, postgres.connections),
            std::make_tuple("postgresql://db/sandlot", "/password", 3U));
  const store::S3Options& s3 = settings.s3;
  EXPECT_EQ(std::tie(s3.endpoint, s3.bucket, s3.region, s3.credentialsFile, s3.caFile),
            std::make_tuple("http://s3:9000", "b", "r", "/credentials", "/s3.pem"));
  const auto& [enabled, namespaceName, url, tokenFile, caFile] = settings.kubernetes;
  EXPECT_EQ(std::tie(enabled, namespaceName, url, tokenFile, caFile),
            std::make_tuple(true, "n", "https://k:6443", "/token", "/k.pem"));
}

TEST(Configuration, RefusesAFleetsBadValues) {
  const std::pair<const char*, const char*> cases[] = {
      {"role = 'worker'", "a.toml:1: 'role' must be one of \"all\", \"gateway\", \"node\""},
      {"public_url = 'example.com'", "a.toml:1: 'public_url' is wrong: 'example.com' is not a URL"},
      {"public_url = 'https://a/b'", "a.toml:1: 'public_url' must have no path"},
      {"cluster.lease = '0.1s'", "a.toml:1: 'cluster.lease' must be from 1s"},
      {"cluster.advertise = '0.0.0.0'", "a.toml:1: 'cluster.advertise' is wrong: '0.0.0.0' is not"},
      {"cluster.advertise = 'https://a'", "a.toml:1: 'cluster.advertise' is wrong"},
      {"cluster.node_name = 'a/b'", "a.toml:1: 'cluster.node_name' is wrong: 'a/b' is not"},
      {"postgres.connections = 0", "a.toml:1: 'postgres.connections' must be a whole number"}};
  for (const auto& [text, expected] : cases) EXPECT_THAT(errorOf(text), StartsWith(expected));
}

TEST(Settings, AreAWholeFleetsOrNone) {
  const auto verdict = [](const std::string& text) -> std::string {
    try {
      checkRole(parse(text));
    } catch (const Error& error) {
      return error.what();
    }
    return "accepted";
  };
  const std::string database = "postgres.url = 'postgresql://db'\n";
  const std::string secret = "cluster.secret_file = 's'\n";
  EXPECT_EQ(verdict(""), "accepted");
  EXPECT_EQ(verdict(std::string(kFleetFile)), "accepted");
  EXPECT_EQ(verdict(database + secret + "role = 'gateway'"), "accepted");
  EXPECT_THAT(verdict(database + secret), StartsWith("a node of a fleet needs s3.bucket"));
  EXPECT_THAT(verdict(database), testing::HasSubstr("needs cluster.secret_file"));
  EXPECT_THAT(verdict(secret), StartsWith("cluster.secret_file is for a fleet"));
  EXPECT_THAT(verdict("role = 'node'"), StartsWith("the role node is for a fleet"));
  EXPECT_THAT(verdict("s3.bucket = 'b'"), StartsWith("[s3] is for a fleet"));
  EXPECT_THAT(verdict("kubernetes.enabled = true"), StartsWith("kubernetes.enabled is for a"));

  Settings left = parse(kFleetFile);
  left.leaveFleet();
  EXPECT_FALSE(left.isInFleet());
  EXPECT_NO_THROW(checkRole(left));
}

TEST(Settings, AdvertiseAHostWithAPortOrWithout) {
  EXPECT_EQ(advertisedEndpoint("node-1", 8070).text(), "node-1:8070");
  EXPECT_EQ(advertisedEndpoint("10.0.0.5:1", 8070).text(), "10.0.0.5:1");
  EXPECT_EQ(advertisedEndpoint("fd00::5", 8070).text(), "[fd00::5]:8070");
  EXPECT_EQ(advertisedEndpoint("[fd00::5]", 8070).text(), "[fd00::5]:8070");
  EXPECT_EQ(advertisedEndpoint("[fd00::5]:1", 8070).text(), "[fd00::5]:1");
}

TEST(Settings, TakeFlagsOverTheEnvironmentOverTheFile) {
  const fs::path home = fs::temp_directory_path() / newId("settings-");
  makePrivateFolder(home / "sandlot");
  const Defer cleanUp([&] { removeQuietly(home); });
  setenv("XDG_CONFIG_HOME", home.c_str(), 1);
  setenv("XDG_DATA_HOME", "/xdg", 1);
  unsetenv("SANDLOT_DATA_DIR");
  EXPECT_EQ(loadSettings({}).dataDir, "/xdg/sandlot");
  writeFile(home / "sandlot/config.toml", "data_dir = '/file'\nkeep_running = true");
  EXPECT_EQ(loadSettings({}).dataDir, "/file");
  setenv("SANDLOT_DATA_DIR", "/variable", 1);
  EXPECT_EQ(loadSettings({}).dataDir, "/variable");
  EXPECT_EQ(loadSettings({.dataDir = "/flag"}).dataDir, "/flag");
  EXPECT_TRUE(loadSettings({}).keepRunning);
  EXPECT_FALSE(loadSettings({.keepRunning = false}).keepRunning);
  EXPECT_THROW(loadSettings({.config = home / "absent.toml"}), Error);
  EXPECT_THROW(loadSettings({.config = "/dev/zero"}), Error);
}

}  // namespace
}  // namespace sandlot::cli

#include "cli/configuration.h"

#include <gmock/gmock.h>

#include "base/defer.h"
#include "base/ids.h"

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

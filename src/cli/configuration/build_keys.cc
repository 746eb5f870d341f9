#include "base/json.h"
#include "cli/configuration/keys.h"

namespace sandlot::cli::configuration {
namespace {

void addTexts(StringMap& to, const Value& table, const char* example) {
  for (const auto& [name, value] : table.members()) to[name] = value.text(example);
}

void setPlainHttp(Settings& settings, const Value& value) {
  for (const Value& item : value.items())
    settings.images.plainHttp.push_back(item.text("registry.example.com:5000"));
}

}  // namespace

Keys buildKeys() {
  // clang-format off
  return {
    {"builds.concurrent", {"`4`",
      "Builds at once. Others wait, and organizations take turns",
      [](auto& to, auto& value) { to.builds.concurrent = value.number(1, 1024); }}},
    {"builds.timeout", {"`1h`",
      "One build's time, without that wait",
      [](auto& to, auto& value) { to.builds.timeout = value.duration(); }}},
    {"builds.disk_mib", {"`32768`",
      "What one stage may write; also all files that one build copies from, unpacked",
      [](auto& to, auto& value) { to.builds.diskMib = value.number(64, 4 << 20); }}},
    {"builds.uploads_mib", {"`16384`",
      "The uploads that one organization may keep",
      [](auto& to, auto& value) { to.builds.uploadsMib = value.number(1, kMaxCapacityMib); }}},
    {"builds.cache_mib", {"`65536`",
      "What cached steps and pulled images may take. The least recently used go first",
      [](auto& to, auto& value) { to.builds.cacheMib = value.number(1, kMaxCapacityMib); }}},
    {"images.plain_http", {"",
      "A list of registries, as `HOST` or `HOST:PORT`, that need not speak HTTPS",
      setPlainHttp}},
    {"images.mirrors", {"",
      "A table from a registry, a repository or a prefix of repositories to its mirror",
      [](auto& to, auto& value) { addTexts(to.images.mirrors, value, "mirror.example.com"); }}},
    {"images.templates", {"",
      "A table from an image's name to the template that builds use in its place",
      [](auto& to, auto& value) { addTexts(to.images.templates, value, "base"); }}},
    {"images.max_unpacked_mib", {"`65536`",
      "An image's size, counting what later layers delete",
      [](auto& to, auto& value) { to.images.limits.unpackedBytes = value.number(1, 1 << 24) << 20; }}},
    {"images.max_entries", {"`2000000`",
      "An image's files and folders, counting what later layers delete",
      [](auto& to, auto& value) { to.images.limits.entries = value.number(1, 100'000'000); }}},
  };
  // clang-format on
}

}  // namespace sandlot::cli::configuration

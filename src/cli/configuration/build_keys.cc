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
  };
  // clang-format on
}

}  // namespace sandlot::cli::configuration

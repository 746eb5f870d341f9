#include "api/native/handlers.h"
#include "base/embedded.h"

SANDLOT_EMBEDDED(openApiParts)
SANDLOT_EMBEDDED(llmsText)

namespace sandlot::api::native {
namespace {

enum class Tier { Supported, Incubating, Hidden };
constexpr auto kTierNames = enumNames<Tier>("m1-supported", "incubating", "incubating-hidden");

// Empty for the members of a path item that are not operations.
std::optional<Tier> tierOf(const json::value& member) {
  if (!member.is_object()) return std::nullopt;
  return kTierNames.find(getOptional<std::string>(member, "x-space-m1-status").value_or(""));
}

// Objects are merged and arrays joined, so that a part can add to another's schemas.
void merge(json::value& whole, const json::value& part) {
  if (whole.is_object() && part.is_object()) {
    for (const auto& [key, value] : part.get_object()) merge(whole.get_object()[key], value);
  } else if (whole.is_array() && part.is_array()) {
    json::array& items = whole.get_array();
    for (const json::value& item : part.get_array()) {
      if (std::ranges::count(items, item) == 0) items.push_back(item);
    }
  } else {
    whole = part;
  }
}

Reply describeUpTo(Tier last) {
  const json::value parts = json::parse(openApiParts());
  json::value whole;
  for (const json::value& part : parts.as_array()) merge(whole, part);
  json::object& document = whole.as_object();
  json::object paths;
  for (const auto& path : document.at("paths").as_object()) {
    json::object item;
    bool hasOperation = false;
    for (const auto& member : path.value().as_object()) {
      const auto tier = tierOf(member.value());
      if (tier && *tier > last) continue;
      item[member.key()] = member.value();
      hasOperation |= tier.has_value();
    }
    if (hasOperation) paths[path.key()] = std::move(item);
  }
  document["paths"] = std::move(paths);
  return jsonReply(200, document);
}

}  // namespace

Task<Reply> getHealth(const Call& /*call*/) { co_return textReply(200, "ok"); }

Task<Reply> getReadiness(const Call& call) {
  if (call.services.ready()) co_return textReply(200, "ok");
  call.exchange.responseHeaders().set("Retry-After", "1");
  co_return textReply(503, "not ready");
}

Task<Reply> getLlmsText(const Call& /*call*/) { co_return textReply(200, llmsText()); }

Task<Reply> getSupportedApi(const Call& /*call*/) { co_return describeUpTo(Tier::Supported); }

Task<Reply> getPublicApi(const Call& /*call*/) { co_return describeUpTo(Tier::Incubating); }

Task<Reply> getFullApi(const Call& /*call*/) { co_return describeUpTo(Tier::Hidden); }

}  // namespace sandlot::api::native

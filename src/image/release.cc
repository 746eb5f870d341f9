#include "image/release.h"

#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::image {
namespace {

json::object behaviour(const Release& release) {
  return {{"name", release.name},
          {"organization_id", release.organizationId},
          {"layers", json::value_from(release.layers)},
          {"user", release.user},
          {"workdir", release.workdir},
          {"environment", json::value_from(release.environment)},
          {"shape", vmm::toJson(release.shape)},
          {"start_command", release.startCommand},
          {"ready_command", release.readyCommand},
          {"start_user", release.startUser},
          {"network", release.network}};
}

}  // namespace

std::string Release::computeDigest() const {
  return "sha256:" + toHex(sha256(json::serialize(behaviour(*this))));
}

json::object Release::toJson() const {
  json::object object = behaviour(*this);
  object["digest"] = digest;
  object["built_at"] = toMicroseconds(builtAt);
  object["size_bytes"] = sizeBytes;
  return object;
}

Release Release::fromJson(const json::value& value) {
  return {.digest = getText(value, "digest"),
          .name = getText(value, "name"),
          .organizationId = getText(value, "organization_id"),
          .layers = get<std::vector<std::string>>(value, "layers"),
          .user = getText(value, "user"),
          .workdir = getText(value, "workdir"),
          .environment = get<StringMap>(value, "environment"),
          .shape = vmm::shapeFromJson(value.at("shape")),
          .startCommand = getText(value, "start_command"),
          .readyCommand = getText(value, "ready_command"),
          .startUser = getText(value, "start_user"),
          .network = value.at("network").as_object(),
          .builtAt = fromMicroseconds(get<int64_t>(value, "built_at")),
          .sizeBytes = get<uint64_t>(value, "size_bytes")};
}

}  // namespace sandlot::image

#include <sys/utsname.h>

#include "api/native/handlers.h"
#include "api/network/native_policy.h"
#include "api/network/reading.h"
#include "api/paging.h"
#include "api/templates/handlers.h"

namespace sandlot::api {
namespace {

// Guests have the host's architecture.
std::string architecture() {
  utsname host{};
  uname(&host);
  return host.machine;
}

json::object toJson(const control::TemplateVariant& variant, const std::string& vmm) {
  const vmm::Shape& shape = variant.release.shape;
  json::array snapshots;
  json::value snapshotBytes;
  for (const auto& snapshot : variant.snapshots) {
    snapshots.push_back(json::object{{"vcpu", snapshot.shape.vcpus},
                                     {"memory_mib", snapshot.shape.memoryMib},
                                     {"snapshot_hash", snapshot.digest}});
    if (snapshot.shape == shape || snapshotBytes.is_null()) snapshotBytes = snapshot.sizeBytes;
  }
  const json::object resources{
      {"vcpu", shape.vcpus}, {"memory_mib", shape.memoryMib}, {"disk_mib", shape.diskMib}};
  json::array tags;
  for (const auto& [tag, time] : variant.tags) tags.emplace_back(tag);
  return {{"id", variant.id},
          {"reference", variant.reference},
          {"tags", tags},
          {"content_hash", variant.release.digest},
          {"runtime", vmm},
          {"arch", architecture()},
          {"built_at", formatTime(variant.release.builtAt)},
          {"artifact_size_bytes", variant.release.sizeBytes},
          {"has_base_snapshot", !snapshots.empty()},
          {"base_snapshot_size_bytes", snapshotBytes},
          {"resources", resources},
          {"user", textOrNull(variant.release.user)},
          {"workdir", textOrNull(variant.release.workdir)},
          {"env", json::value_from(variant.release.environment)},
          {"start_command", textOrNull(variant.release.startCommand)},
          {"ready_command", textOrNull(variant.release.readyCommand)},
          {"snapshots", snapshots}};
}

}  // namespace

json::object templates::templateJson(const control::Template& record, const std::string& vmm) {
  json::array variants;
  for (const auto& variant : record.variants) variants.push_back(toJson(variant, vmm));
  json::object object{{"name", record.name},
                      {"built_in", record.builtIn},
                      {"description", textOrNull(record.description)},
                      {"network_policy", nullptr},
                      {"default_auto_lifecycle", nullptr},
                      {"variants", variants},
                      {"created_at", formatTime(record.createdAt)},
                      {"updated_at", formatTime(record.updatedAt)}};
  // One policy of a newer format must not keep all templates from being listed.
  if (record.network && network::readableSettings(*record.network)) {
    object["network_policy"] = networkPolicyJson(*record.network);
  }
  if (record.autoLifecycle) object["default_auto_lifecycle"] = *record.autoLifecycle;
  return object;
}

Task<Reply> native::listTemplates(const Call& call) {
  Page page(call, "templates");
  const auto records = co_await call.services.templates.list(call.caller.organizationId,
                                                             page.after(), page.wanted());
  for (const control::Template& record : records) {
    page.add(record.name, templates::templateJson(record, call.services.vmm));
  }
  co_return page.finish();
}

Task<Reply> native::getTemplate(const Call& call) {
  const std::string name = call.parameters.at("name");
  const auto record = co_await call.services.templates.get(call.caller.organizationId, name);
  co_return jsonReply(200, templates::templateJson(record, call.services.vmm));
}

}  // namespace sandlot::api

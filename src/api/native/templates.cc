#include <sys/utsname.h>

#include "api/native/handlers.h"
#include "api/paging.h"

namespace sandlot::api::native {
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
  return {{"reference", variant.reference},
          {"content_hash", variant.release.digest},
          {"runtime", vmm},
          {"arch", architecture()},
          {"built_at", formatTime(variant.release.builtAt)},
          {"artifact_size_bytes", variant.release.sizeBytes},
          {"has_base_snapshot", !snapshots.empty()},
          {"base_snapshot_size_bytes", snapshotBytes},
          {"resources", resources},
          {"snapshots", snapshots}};
}

json::object toJson(const control::Template& record, const std::string& vmm) {
  json::array variants;
  for (const auto& variant : record.variants) variants.push_back(toJson(variant, vmm));
  return {{"name", record.name},
          {"description", record.description},
          {"variants", variants},
          {"created_at", formatTime(record.createdAt)},
          {"updated_at", formatTime(record.updatedAt)}};
}

}  // namespace

Task<Reply> listTemplates(const Call& call) {
  Page page(call, "templates");
  const auto templates =
      co_await call.services.templates.list(call.caller.organizationId, "", 20000);
  for (const control::Template& record : templates) {
    if (record.name > page.after()) page.add(record.name, toJson(record, call.services.vmm));
  }
  co_return page.finish();
}

Task<Reply> getTemplate(const Call& call) {
  const std::string name = call.parameters.at("name");
  const control::Template record = co_await call.services.templates.get(call.caller.organizationId, name);
  co_return jsonReply(200, toJson(record, call.services.vmm));
}

}  // namespace sandlot::api::native

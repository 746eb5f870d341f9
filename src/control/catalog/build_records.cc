#include "control/catalog/build_records.h"

#include <fmt/format.h>

#include "base/ids.h"
#include "base/text.h"
#include "control/catalog/names.h"

namespace sandlot::control {
namespace {

using State = store::BuildState;

}  // namespace

store::Build newBuild(const store::TemplateKey& key, const std::vector<std::string>& tags) {
  const Time time = now();
  return {.id = newId("bld_"),
          .key = {key.organizationId, checkedTemplateName(key.name)},
          .tags = checkedTags(tags),
          .createdAt = time,
          .updatedAt = time};
}

store::Build endedAs(store::Build record, const BuildStatus& status) {
  record.state = State::Failed;
  if (status.state == BuildState::Succeeded) record.state = State::Succeeded;
  if (status.state == BuildState::Cancelled) record.state = State::Canceled;
  record.releaseDigest = status.releaseDigest;
  record.error = validUtf8(status.error);
  if (record.state == State::Canceled && record.error.empty())
    record.error = "the build was canceled";
  record.failedStep = status.failedStep;
  record.updatedAt = now();
  return record;
}

void replaceBuild(store::Transaction& transaction, State expected, const store::Build& record) {
  const auto stored = store::findBuild(transaction, record.id);
  if (stored && stored->state != expected) {
    throw Error(Code::Conflict,
                fmt::format("the build is {} by now", store::kBuildStateNames[stored->state]));
  }
  store::saveBuild(transaction, record);
}

BuildLogPage builtInLog(const store::Build& record, size_t offset, size_t limit) {
  std::vector<BuildLogEntry> entries{
      {record.createdAt, log::Level::Info, std::string(node::kBaseStep),
       fmt::format(
           "making {}; the first time takes minutes, and the server's log shows how far it is",
           record.key.name)}};
  if (record.ended()) {
    const bool ready = record.state == State::Succeeded;
    entries.push_back({record.updatedAt, ready ? log::Level::Info : log::Level::Error,
                       std::string(node::kFinalStep),
                       ready ? record.key.name + " is ready" : "the build failed"});
  }
  return logPageOf(entries, offset, limit, record.ended());
}

}  // namespace sandlot::control

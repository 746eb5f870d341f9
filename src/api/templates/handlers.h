#pragma once

#include "api/call.h"
#include "api/json_reader.h"
#include "store/builds.h"

namespace sandlot::api::templates {

// records.cc
Task<Reply> createTemplate(const Call& call);
Task<Reply> updateTemplate(const Call& call);
Task<Reply> deleteTemplate(const Call& call);
Task<Reply> putTag(const Call& call);
Task<Reply> deleteTag(const Call& call);
Task<Reply> collectGarbage(const Call& call);

// releases.cc
Task<Reply> listReleases(const Call& call);
Task<Reply> getRelease(const Call& call);
Task<Reply> tagRelease(const Call& call);

// builds.cc
Task<Reply> startBuild(const Call& call);
Task<Reply> listBuilds(const Call& call);
Task<Reply> getBuild(const Call& call);
Task<Reply> cancelBuild(const Call& call);
Task<Reply> getBuildLogs(const Call& call);
Task<Reply> startJob(const Call& call);
Task<Reply> startSystemJob(const Call& call);
Task<Reply> listJobs(const Call& call);
Task<Reply> getJob(const Call& call);

// uploads.cc
Task<Reply> putUpload(const Call& call);
Task<Reply> getUpload(const Call& call);
Task<Reply> getE2bUploadLink(const Call& call);
Task<Reply> putE2bUpload(const Call& call);
// Throws Code::NotFound unless the caller has sent them all.
Task<> requireUploads(const Call& call, std::vector<std::string> keys);

// e2b_builds.cc
Task<Reply> requestE2bBuild(const Call& call);
Task<Reply> startE2bBuild(const Call& call);
Task<Reply> getE2bBuildStatus(const Call& call);

// e2b_records.cc
Task<Reply> assignE2bTags(const Call& call);
Task<Reply> removeE2bTags(const Call& call);
Task<Reply> listE2bTags(const Call& call);
Task<Reply> deleteE2bTemplate(const Call& call);
Task<Reply> updateE2bTemplate(const Call& call);

// The template that the path names. It need not exist.
store::TemplateKey keyOf(const Call& call);
// As the native API shows it. In api/native/templates.cc.
json::object templateJson(const control::Template& record, const std::string& vmm);

// E2B's clients need a bare UUID for a build's id. A release that no build gave lends its own.
inline std::string e2bBuildId(const std::string& buildId, const std::string& releaseId) {
  const std::string& id = buildId.empty() ? releaseId : buildId;
  return id.substr(id.find('_') + 1);
}

}  // namespace sandlot::api::templates

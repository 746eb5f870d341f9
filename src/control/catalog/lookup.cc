#include "control/catalog/lookup.h"

#include <fmt/format.h>

#include "base/text.h"
#include "store/tenants.h"

namespace sandlot::control {
namespace {

Error noRelease(std::string_view reason, const std::string& message) {
  return Error(Code::FailedPrecondition, message).with("reason", reason);
}

}  // namespace

bool isWithin(store::Transaction& transaction, const std::string& organizationId,
              const TemplateReference& reference) {
  if (reference.organization.empty()) return true;
  const auto organization = store::findOrganization(transaction, organizationId);
  return organization && lowerCase(organization->name) == reference.organization;
}

store::Template requireTemplate(store::Transaction& transaction, const std::string& organizationId,
                                const TemplateReference& reference) {
  if (isWithin(transaction, organizationId, reference)) {
    auto record = store::findTemplate(transaction, {organizationId, reference.name});
    if (!record) record = store::findTemplate(transaction, {"", reference.name});
    if (record) return *record;
  }
  const std::string prefix = reference.organization.empty() ? "" : reference.organization + "/";
  throw Error(Code::NotFound, fmt::format("there is no template named {}; GET /v1/templates lists "
                                          "those that there are, such as 'base'",
                                          quote(prefix + reference.name)));
}

store::Template requireOwnTemplate(store::Transaction& transaction,
                                   const std::string& organizationId,
                                   const TemplateReference& reference) {
  store::Template record = requireTemplate(transaction, organizationId, reference);
  if (record.key.organizationId.empty()) {
    throw Error(Code::Forbidden,
                fmt::format("the template {} is built in, and cannot be changed; build one of your "
                            "own from it, under another name",
                            quote(reference.name)));
  }
  return record;
}

store::Release requireRelease(store::Transaction& transaction, const store::TemplateKey& key,
                              const TemplateReference& reference) {
  const auto releases = store::releasesOf(transaction, key);
  if (releases.empty()) {
    throw noRelease("template_has_no_release",
                    fmt::format("the template {} has no release yet; build it", quote(key.name)));
  }
  const bool byDigest = !reference.digest.empty();
  const std::string tag = reference.tag.empty() ? std::string(kLatestTag) : reference.tag;
  const store::Release* found = nullptr;
  for (const store::Release& release : releases) {
    if (byDigest ? !release.digest.starts_with(reference.digest) : !release.tags.contains(tag)) {
      continue;
    }
    if (found != nullptr) {
      throw Error(Code::InvalidRequest,
                  fmt::format("several releases begin with {}; give more of the digest",
                              quote(reference.digest)));
    }
    found = &release;
  }
  if (found != nullptr) return *found;
  throw noRelease(
      "template_release_not_found",
      fmt::format("the template has no release {}; GET /v1/templates/{} lists its releases",
                  quote(key.name + (byDigest ? "@" + reference.digest : ":" + tag)), key.name));
}

}  // namespace sandlot::control

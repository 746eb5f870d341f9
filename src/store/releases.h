#pragma once

#include <set>

#include "store/templates.h"

namespace sandlot::store {

// A release as one of a template's.
struct Release {
  std::string id;
  std::string digest;
  std::string buildId;  // Of the latest build that gave it. Empty if none did.
  Time createdAt;
  json::value document;
  std::map<std::string, Time> tags;  // Each with the time at which it came here.
};

// Adds it to the template unless it is there, and returns its id. It moves no tag.
std::string addRelease(Transaction& transaction, const TemplateKey& key, const std::string& digest,
                       const json::value& document, const std::string& buildId);
// Newest first.
std::vector<Release> releasesOf(Transaction& transaction, const TemplateKey& key);
// The name of the template that has it, if that is the organization's or built in.
std::optional<std::string> templateOfRelease(Transaction& transaction,
                                             const std::string& organizationId,
                                             const std::string& releaseId);

// These two also know releases whose template has been deleted.
std::optional<json::value> findReleaseDocument(Transaction& transaction, const std::string& digest);
std::vector<json::value> releaseDocuments(Transaction& transaction);

// Removes the releases that are of no template or have had no tag since `before`, but for the
// digests that are `spared` and those of sandboxes and snapshots. Returns how many.
size_t purgeReleases(Transaction& transaction, Time before, const std::set<std::string>& spared);

}  // namespace sandlot::store

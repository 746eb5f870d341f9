#pragma once

#include "image/library.h"
#include "node/node.h"
#include "store/releases.h"

namespace sandlot::control {

struct TemplateVariant {
  std::string reference;   // "base:latest"
  image::Release release;  // digest ("sha256:..."), shape, builtAt, sizeBytes
  std::vector<node::BaseSnapshotInfo> snapshots;  // shape, digest, sizeBytes
};

struct Template {
  std::string name;
  std::string description;
  std::vector<TemplateVariant> variants;
  Time createdAt;
  Time updatedAt;
};

// "seed:latest" gives "base".
std::string canonicalTemplateName(std::string_view reference);

class Templates {
 public:
  Templates(store::Database& database, node::Node& node) : database_(database), node_(node) {}

  // Makes sure that `base` is the release that this binary describes, and pinned. Look-ups by name
  // wait for this.
  Task<> installBuiltIn(image::Library& library);

  // "name", "name:tag" or "name@sha256:prefix". An unknown name is Code::NotFound, an unknown tag
  // or digest Code::FailedPrecondition.
  Task<image::Release> resolve(std::string reference);
  // The one that a sandbox was made from.
  Task<image::Release> release(std::string name, std::string digest);
  // By name.
  Task<std::vector<Template>> list();
  Task<Template> get(std::string name);

 private:
  Task<std::vector<store::Release>> releases(std::string name);

  store::Database& database_;
  node::Node& node_;
  bool installed_ = false;
  std::optional<Error> installFailure_;
  Signal installEnded_;
};

}  // namespace sandlot::control

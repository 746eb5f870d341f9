#pragma once

#include <set>

#include "image/library.h"
#include "node/node.h"
#include "store/releases.h"

namespace sandlot::control {

struct TemplateVariant {
  std::string id;         // "rel_..."
  std::string reference;  // "base:latest"
  std::string buildId;
  std::map<std::string, Time> tags;
  image::Release release;                         // digest ("sha256:..."), shape, builtAt, ...
  std::vector<node::BaseSnapshotInfo> snapshots;  // shape, digest, sizeBytes
};

struct Template {
  std::string name;
  bool builtIn = false;
  std::string description;
  // For sandboxes that bring none of their own.
  std::optional<json::object> network;
  std::optional<json::object> autoLifecycle;
  std::vector<TemplateVariant> variants;  // Newest first.
  Time createdAt;
  Time updatedAt;
};

// What is absent stays as it is.
struct TemplateSettings {
  std::optional<std::string> description;
  std::optional<std::optional<json::object>> network;
  std::optional<std::optional<json::object>> autoLifecycle;
};

// What a new sandbox starts from.
struct ResolvedTemplate {
  image::Release release;
  std::optional<json::object> network;
  std::optional<json::object> autoLifecycle;
};

// "Seed:latest" gives "base".
std::string canonicalTemplateName(std::string_view reference);
bool isBuiltInTemplate(std::string_view reference);

// Each organization's templates, and the built-in ones, which all may use and none may change. An
// unknown or foreign name is Code::NotFound.
class Templates {
 public:
  using Hold = std::shared_ptr<void>;
  using Listener = std::function<void(const std::string& organizationId, const std::string& name)>;

  Templates(store::Database& database, node::Node& node) : database_(database), node_(&node) {}
  // For a gateway of a fleet, which makes nothing and never waits for a node.
  explicit Templates(store::Database& database);

  // For a node of a fleet, before installBuiltIn() and before any sandbox is recovered.
  void joinFleet(std::string nodeId);

  // Makes sure that `base` is the release that this binary describes, and pinned. Look-ups by name
  // wait for this. The other built-in templates are made when they are first resolved.
  Task<> installBuiltIn(image::Library& library);

  // While the result lives, garbage collection spares every release that is resolved or read and
  // every bundle that the library gives out. Keep one until a record or the node names them.
  [[nodiscard]] Hold hold();
  // The listener hears of a template whose tags or settings have changed, or that was deleted. For
  // a built-in one the organization is empty. In a fleet it hears of every process's changes, and
  // of an empty name if it may have missed some.
  void onChanged(Listener listener) { listeners_.push_back(std::move(listener)); }

  // "name", "name:tag" or "name@sha256:prefix". An unknown tag or digest is
  // Code::FailedPrecondition.
  Task<ResolvedTemplate> resolveWithDefaults(std::string organizationId, std::string reference);
  Task<image::Release> resolve(std::string organizationId, std::string reference);
  // Among the built-in ones.
  Task<image::Release> resolve(std::string reference);
  // The id of the node that alone can answer for the build, whoever's that is. Empty if any can.
  Task<std::string> nodeOfBuild(std::string buildId);
  // As the records stand, in one read: it makes nothing, waits for nothing and holds nothing. Empty
  // if the reference names no release, or none yet.
  Task<std::optional<ResolvedTemplate>> peek(std::string organizationId, std::string reference);
  // The one that a sandbox was made from, even if its template has been deleted.
  Task<image::Release> release(std::string name, std::string digest);

  // By name, beginning after `after`.
  Task<std::vector<Template>> list(std::string organizationId, std::string after, size_t limit);
  Task<Template> get(std::string organizationId, std::string name);
  // The template that has the release with this id.
  Task<Template> getByRelease(std::string organizationId, std::string releaseId);

  // With no release yet. A name that is taken is Code::Conflict.
  Task<> create(std::string organizationId, std::string name, TemplateSettings settings);
  Task<> update(std::string organizationId, std::string name, TemplateSettings settings);
  Task<> remove(std::string organizationId, std::string name);
  // Adds the release, and its template if need be, and moves the tags to it. `also` is part of the
  // same transaction.
  Task<> publish(std::string organizationId, image::Release release, std::vector<std::string> tags,
                 std::string buildId, std::function<void(store::Transaction&)> also);
  // Moves the tags to the release that `reference` names, and returns that.
  Task<store::Release> tag(std::string organizationId, std::string reference,
                           std::vector<std::string> tags);
  // Returns how many of them there were.
  Task<size_t> untag(std::string organizationId, std::string name, std::vector<std::string> tags);

 private:
  friend class Collector;

  Task<> makeBuiltIn(std::string name);
  Task<Template> describe(store::Template record);
  void announce(const std::string& organizationId, const std::string& name) const;

  // For a fleet.
  void listenToOthers();
  void tellOthers(store::Transaction& transaction, const store::TemplateKey& key) const;
  Task<> installInFleet();
  Task<> offerBuiltIn(image::Release release);
  Task<> noteUse(std::string digest);
  Task<> secure(image::Release release);

  store::Database& database_;
  node::Node* node_ = nullptr;
  image::Library* library_ = nullptr;
  std::vector<Listener> listeners_;

  bool installed_ = false;
  std::optional<Error> installFailure_;
  Signal installEnded_;
  std::map<std::string, image::Release> made_;  // The built-in ones, as this binary describes them.

  std::multiset<Deadline> holds_;           // When each began.
  std::map<std::string, Deadline> usedAt_;  // By digest.
  Mutex collecting_;                        // Makes reading a release and noting its use one step.

  std::string speaker_;          // Marks this process's announcements. Empty if it is standalone.
  std::string nodeId_;           // Empty unless it is a node of a fleet.
  std::set<std::string> noted_;  // The digests of which the database says that this node uses them.
};

}  // namespace sandlot::control

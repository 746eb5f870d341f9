#pragma once

#include "control/builds/builds.h"
#include "control/catalog/collector.h"
#include "control/catalog/fleet/sweep.h"
#include "store/builds.h"

namespace sandlot::control {

// The records of builds, and all that takes both those and templates. A key's name may be in any
// spelling. A build of another template or organization is Code::NotFound.
class Catalog {
 public:
  Catalog(store::Database& database, node::Node& node, image::Library& library,
          Templates& templates, Builds& builds);

  // For a node of a fleet. It fails the builds that this node's last server left unfinished.
  Task<> joinFleet(std::string nodeId);

  // These return once the build is on record.
  Task<store::Build> start(store::TemplateKey key, std::vector<std::string> tags,
                           image::BuildPlan plan);
  Task<store::Build> startBuiltIn(store::TemplateKey key);
  // start() in two halves, for clients that need the build's id before they send its plan.
  Task<store::Build> reserve(store::TemplateKey key, std::vector<std::string> tags,
                             vmm::Shape shape);
  Task<> startReserved(store::TemplateKey key, std::string id, image::BuildPlan plan);

  // As it is once it has ended, or at the deadline.
  Task<store::Build> build(store::TemplateKey key, std::string id, Deadline deadline = Deadline());
  // Newest first, after the id `after` unless that is empty.
  Task<std::vector<store::Build>> builds(store::TemplateKey key, std::string after, size_t limit);
  // See Builds::log.
  Task<BuildLogPage> log(store::TemplateKey key, std::string id, size_t offset, size_t limit,
                         Deadline deadline);
  // Waits until it has ended.
  Task<store::Build> cancel(store::TemplateKey key, std::string id);

  // Cancels its builds first, and collects garbage afterwards.
  Task<> removeTemplate(store::TemplateKey key);

  // With `all`, nothing is kept for being recent.
  Task<Collected> collectGarbage(bool all);
  // In the background.
  void collectSoon();
  // For whoever needs releases that no tag or record names.
  void alsoKeep(Collector::Keeper keeper) { collector_.alsoKeep(std::move(keeper)); }

 private:
  struct Live;

  // For the other nodes of a fleet.
  enum class News { BuildEnded, Garbage, CollectAll };
  static constexpr auto kNewsNames = enumNames<News>("build_ended", "garbage", "collect_all");

  Task<> launch(store::Build record, image::BuildPlan plan);
  Task<> publish(std::shared_ptr<Live> live, image::Release release);
  Task<> makeBuiltIn(std::shared_ptr<Live> live);
  Task<> end(std::shared_ptr<Live> live, BuildStatus status);
  Task<> saveInPlaceOf(store::BuildState expected, store::Build record, store::Need need);
  Task<> saveEnd(store::Build& record);
  Task<store::Build> current(store::Build stored);
  Task<Collected> collect(bool all, SweepEffort effort);
  Task<size_t> purgeBuilds();
  Task<> collectInBackground();

  void tellOthers(store::Transaction& transaction, News news) const;
  Task<> tellOthers(News news);
  bool runsElsewhere(const store::Build& record) const;
  Task<store::Build> endFromAfar(store::Build record, store::BuildState state, std::string error);
  Task<store::Build> failIfLost(store::Build record);
  Task<> stopEndedBuilds();
  Task<> handOver(store::Build record);

  store::Database& database_;
  node::Node& node_;
  Templates& templates_;
  Builds& builds_;
  Collector collector_;
  image::Depot* depot_;  // Null on a standalone server, whose `nodeId_` is empty.
  std::string nodeId_;
  std::map<std::string, std::shared_ptr<Live>> live_;  // By id.
  Mutex starting_;  // While it is held, a build may be on record and not yet under way.
  bool collectionWanted_ = false;
  bool collectAll_ = false;
  bool collecting_ = false;
};

}  // namespace sandlot::control

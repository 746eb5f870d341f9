#include "control/catalog/catalog.h"

#include <fmt/format.h>

#include "base/log.h"
#include "base/text.h"
#include "control/catalog/build_records.h"
#include "control/catalog/lookup.h"

namespace sandlot::control {
namespace {

using State = store::BuildState;

// How long a reserved build waits for its plan.
constexpr Duration kReservation = 24h;
constexpr int64_t kMaxReservations = 1000;

void refuseBuiltIn(const std::string& name) {
  if (!isBuiltInTemplate(name)) return;
  throw Error(Code::Conflict,
              fmt::format("{} is a built-in template; give yours another name", quote(name)));
}

}  // namespace

struct Catalog::Live {
  store::Build record;
  Signal ended;

  bool isOf(const store::TemplateKey& key) const {
    return record.key.organizationId == key.organizationId &&
           record.key.name == canonicalTemplateName(key.name);
  }
};

Catalog::Catalog(store::Database& database, node::Node& node, image::Library& library,
                 Templates& templates, Builds& builds)
    : database_(database),
      node_(node),
      templates_(templates),
      builds_(builds),
      collector_(database, node, library, templates),
      depot_(library.depot()) {}

Task<store::Build> Catalog::start(store::TemplateKey key, std::vector<std::string> tags,
                                  image::BuildPlan plan) {
  store::Build record = newBuild(key, tags);
  refuseBuiltIn(record.key.name);
  record.shape = plan.shape;
  {
    const auto lock = co_await starting_.lock();
    co_await launch(record, std::move(plan));
  }
  co_return co_await build(key, record.id);
}

Task<store::Build> Catalog::reserve(store::TemplateKey key, std::vector<std::string> tags,
                                    vmm::Shape shape) {
  const auto reference = TemplateReference::parse(key.name);
  if (!reference.organization.empty()) key.name.erase(0, reference.organization.size() + 1);
  store::Build record = newBuild(key, tags);
  refuseBuiltIn(record.key.name);
  record.shape = shape;
  co_await database_.write([&](store::Transaction& transaction) {
    if (!isWithin(transaction, key.organizationId, reference)) {
      throw Error(Code::InvalidRequest,
                  fmt::format("{} is not your organization's name; leave it out of the template's",
                              quote(reference.organization)));
    }
    if (store::countWaitingBuilds(transaction, key.organizationId, now() - kReservation) >=
        kMaxReservations) {
      throw Error(Code::QuotaExceeded,
                  fmt::format("{} builds are waiting for their steps; start or cancel some",
                              kMaxReservations));
    }
    store::saveBuild(transaction, record);
  });
  co_return record;
}

Task<> Catalog::startReserved(store::TemplateKey key, std::string id, image::BuildPlan plan) {
  const auto lock = co_await starting_.lock();
  const store::Build record = co_await build(key, id);
  if (record.state != State::Waiting) {
    throw Error(Code::Conflict, fmt::format("the build is no longer waiting for its steps, but {}",
                                            store::kBuildStateNames[record.state]));
  }
  co_await launch(record, std::move(plan));
}

Task<> Catalog::launch(store::Build record, image::BuildPlan plan) {
  const auto existing = co_await database_.read([&](store::Transaction& transaction) {
    return store::findTemplate(transaction, record.key);
  });
  const auto live = std::make_shared<Live>();
  live->record = record;
  live->record.state = State::Building;
  live->record.updatedAt = now();
  live->record.nodeId = nodeId_;
  BuildRequest request{
      .id = record.id,
      .organizationId = record.key.organizationId,
      .name = record.key.name,
      .plan = std::move(plan),
      .network = existing ? existing->network.value_or(json::object()) : json::object(),
      .publish = [this, live](image::Release release) { return publish(live, std::move(release)); },
      .ended = [this, live](BuildStatus status) { return end(live, std::move(status)); }};

  live_[record.id] = live;
  auto failure =
      co_await attempt(saveInPlaceOf(State::Waiting, live->record, store::Need::Ordinary));
  if (failure && failure->code() == Code::Conflict) {
    live_.erase(record.id);
    live->record.end(State::Failed, failure->what());
    live->ended.notify();
    throw Error(*failure);
  }
  try {
    if (!failure) builds_.start(std::move(request));
  } catch (const std::exception&) {
    failure = Error::current();
  }
  if (!failure) co_return;
  const BuildStatus refused{.state = BuildState::Failed, .error = failure->what()};
  co_await end(live, refused);
  throw Error(*failure);
}

Task<> Catalog::publish(std::shared_ptr<Live> live, image::Release release) {
  const store::Build record =
      endedAs(live->record, {.state = BuildState::Succeeded, .releaseDigest = release.digest});
  const std::function<void(store::Transaction&)> recordSuccess =
      [&](store::Transaction& transaction) { replaceBuild(transaction, State::Building, record); };
  co_await templates_.publish(record.key.organizationId, release, record.tags, record.id,
                              recordSuccess);
}

Task<store::Build> Catalog::startBuiltIn(store::TemplateKey key) {
  if (!isBuiltInTemplate(key.name)) {
    throw Error(Code::NotFound, fmt::format("there is no built-in template named {}; there are "
                                            "'base' and 'code-interpreter-v1'",
                                            quote(key.name)));
  }
  const auto lock = co_await starting_.lock();
  for (const auto& [id, live] : live_) {
    if (live->isOf(key) && !live->record.ended()) co_return live->record;
  }
  const auto live = std::make_shared<Live>();
  live->record = newBuild(key, {std::string(kLatestTag)});
  live->record.state = State::Building;
  live->record.nodeId = nodeId_;
  co_await saveInPlaceOf(State::Waiting, live->record, store::Need::Ordinary);
  live_[live->record.id] = live;
  spawn(makeBuiltIn(live));
  co_return live->record;
}

Task<> Catalog::makeBuiltIn(std::shared_ptr<Live> live) {
  const Templates::Hold hold = templates_.hold();
  BuildStatus status;
  try {
    const image::Release release = co_await templates_.resolve("", live->record.key.name);
    co_await node_.prepare(release);
    status = {.state = BuildState::Succeeded, .releaseDigest = release.digest};
  } catch (const std::exception& error) {
    status = {.state = BuildState::Failed, .error = error.what()};
  }
  co_await end(live, status);
}

Task<> Catalog::end(std::shared_ptr<Live> live, BuildStatus status) {
  store::Build record = endedAs(live->record, status);
  const auto failure = co_await attempt(saveEnd(record));
  if (failure) log::error("the end of {} cannot be recorded: {}", record.id, failure->what());
  live->record = record;
  if (nodeId_.empty()) {
    live_.erase(record.id);
  } else {
    spawn(handOver(record));
  }
  live->ended.notify();
  const bool cacheIsFull = co_await collector_.stepsExceed(builds_.cacheBytes());
  if (cacheIsFull) collectSoon();
}

Task<> Catalog::saveInPlaceOf(State expected, store::Build record, store::Need need) {
  co_await database_.write(
      [&](store::Transaction& transaction) { replaceBuild(transaction, expected, record); },
      Durability::PowerCut, need);
}

// The first end on record stands, and `record` becomes that.
Task<> Catalog::saveEnd(store::Build& record) {
  const auto save = [&](store::Transaction& transaction) {
    const auto stored = store::findBuild(transaction, record.id);
    store::Build ended = stored && stored->ended() ? *stored : record;
    ended.nodeId = record.nodeId;
    store::saveBuild(transaction, ended);
    return ended;
  };
  record = co_await database_.write(save, Durability::PowerCut, store::Need::Essential);
}

// A record does not say when its server died, or its client gave up.
Task<store::Build> Catalog::current(store::Build stored) {
  if (const auto live = live_.find(stored.id); live != live_.end()) co_return live->second->record;
  if (runsElsewhere(stored)) co_return co_await failIfLost(stored);
  if (stored.state == State::Building) {
    stored.state = State::Failed;
    stored.error = kServerStopped;
  } else if (stored.state == State::Waiting && stored.updatedAt < now() - kReservation) {
    stored.state = State::Failed;
    stored.error = "the build's steps did not arrive within a day; start it again";
  }
  co_return stored;
}

Task<store::Build> Catalog::build(store::TemplateKey key, std::string id, Deadline deadline) {
  if (const auto found = live_.find(id); found != live_.end() && found->second->isOf(key)) {
    const auto live = found->second;
    while (!live->record.ended() && Deadline::clock::now() < deadline) {
      co_await live->ended.wait(deadline);
    }
    co_return live->record;
  }
  const auto stored = co_await database_.read(
      [&](store::Transaction& transaction) { return store::findBuild(transaction, id); });
  if (!stored || stored->key.organizationId != key.organizationId ||
      stored->key.name != canonicalTemplateName(key.name)) {
    throw Error(Code::NotFound,
                fmt::format("the template {} has no build {}", quote(key.name), quote(id)));
  }
  co_return co_await current(*stored);
}

Task<std::vector<store::Build>> Catalog::builds(store::TemplateKey key, std::string after,
                                                size_t limit) {
  key.name = canonicalTemplateName(key.name);
  auto page = co_await database_.read([&](store::Transaction& transaction) {
    return store::listBuilds(transaction, key, after, limit);
  });
  for (store::Build& record : page) record = co_await current(record);
  co_return page;
}

Task<BuildLogPage> Catalog::log(store::TemplateKey key, std::string id, size_t offset, size_t limit,
                                Deadline deadline) {
  store::Build record = co_await build(key, id);
  if (record.state == State::Waiting) co_return BuildLogPage();
  if (runsElsewhere(record)) {
    throw Error(Code::ServiceUnavailable, "the build has just begun on another node; ask again");
  }
  if (!isBuiltInTemplate(key.name)) co_return co_await builds_.log(id, offset, limit, deadline);
  if (offset > 0) record = co_await build(key, id, deadline);
  co_return builtInLog(record, offset, limit);
}

Task<store::Build> Catalog::cancel(store::TemplateKey key, std::string id) {
  {
    const auto lock = co_await starting_.lock();
    const store::Build record = co_await build(key, id);
    if (record.state == State::Waiting) {
      const store::Build canceled = endedAs(record, {.state = BuildState::Cancelled});
      co_await saveInPlaceOf(State::Waiting, canceled, store::Need::Essential);
    } else if (!record.ended() && isBuiltInTemplate(key.name)) {
      throw Error(Code::Conflict,
                  "canceling the making of a built-in template is not supported, since other "
                  "organizations may be waiting for it");
    } else if (runsElsewhere(record)) {
      co_return co_await endFromAfar(record, State::Canceled, "the build was canceled");
    }
  }
  co_await builds_.cancel(id);
  co_return co_await build(key, id, kNever);
}

Task<> Catalog::removeTemplate(store::TemplateKey key) {
  const Template found = co_await templates_.get(key.organizationId, key.name);
  if (!found.builtIn) {
    const store::TemplateKey exact{key.organizationId, found.name};
    const auto underWay = co_await database_.read(
        [&](store::Transaction& transaction) { return store::buildsUnderWay(transaction, exact); });
    for (const store::Build& record : underWay) co_await cancel(key, record.id);
  }
  co_await templates_.remove(key.organizationId, key.name);
  collectSoon();
  co_await attempt(tellOthers(News::Garbage));
}

}  // namespace sandlot::control

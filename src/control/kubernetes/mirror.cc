#include "control/kubernetes/mirror.h"

#include <fmt/format.h>

#include "control/kubernetes/backoff.h"

namespace sandlot::control::kubernetes {
namespace {

constexpr int kPageSize = 50;
// The server ends each watch after this long, so one that lasts much longer has a dead connection.
constexpr Duration kWatchLength = 45s;
constexpr Duration kWatchGrace = 15s;
constexpr Duration kBetweenWatches = 250ms;

}  // namespace

std::shared_ptr<Mirror> Mirror::open(Peer& server, std::string path, std::stop_token stop,
                                     Extract extract) {
  auto mirror = std::make_shared<Mirror>(server, std::move(path), std::move(stop), extract);
  spawn(keepCurrent(mirror));
  return mirror;
}

Mirror::Mirror(Peer& server, std::string path, std::stop_token stop, Extract extract)
    : server_(server), path_(std::move(path)), stop_(std::move(stop)), extract_(extract) {}

Task<bool> Mirror::next(Deadline deadline) {
  while (!stop_.stop_requested() && !isWhole_) co_await changed_.wait();
  if (!stop_.stop_requested() && !hasChanged_) co_await changed_.wait(deadline);
  hasChanged_ = false;
  co_return !stop_.stop_requested();
}

Task<> Mirror::keepCurrent(std::shared_ptr<Mirror> self) {
  Backoff backoff("watch " + self->path_);
  while (!self->stop_.stop_requested()) {
    const bool mustList = self->version_.empty();
    Task<> step = mustList ? self->list() : self->watch();
    const auto failure = co_await attempt(std::move(step));
    if (failure) self->version_.clear();
    // 410 only says that the server no longer has the history from that version on.
    if (failure && failure->detail("status") != "410") {
      co_await backoff.waitAfter(*failure, self->stop_);
    } else if (failure || !mustList) {
      backoff.reset();
      co_await rest(kBetweenWatches, self->stop_);
    }
  }
  self->changed_.notify();
}

Task<> Mirror::list() {
  Objects listed;
  std::string cursor;
  json::value page;
  do {
    const std::string target =
        fmt::format("{}?limit={}&continue={}", path_, kPageSize, http::percentEncode(cursor));
    page = co_await server_.get(target, stop_);
    for (const json::value& object : page.at("items").as_array()) {
      listed[textAt(object, "/metadata/name")] = kept(object);
    }
    cursor = textAt(page, "/metadata/continue");
  } while (!cursor.empty());
  version_ = getText(page.at("metadata"), "resourceVersion");
  objects_ = std::move(listed);
  isWhole_ = true;
  markChanged();
}

Task<> Mirror::watch() {
  const Request request{
      .target = fmt::format("{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={}"
                            "&resourceVersion={}",
                            path_, wholeSeconds(kWatchLength), http::percentEncode(version_)),
      .patience = kWatchLength + kWatchGrace};
  const Peer::LineReader reader = [this](std::string_view line) { apply(json::parse(line)); };
  co_await server_.follow(request, reader, stop_);
}

void Mirror::apply(const json::value& event) {
  const std::string type = textAt(event, "/type");
  const json::value& object = event.at("object");
  if (type == "ERROR") throw refusal(numberAt(object, "/code"), textAt(object, "/message"));
  version_ = textAt(object, "/metadata/resourceVersion");
  if (type == "BOOKMARK") return;
  const std::string name = textAt(object, "/metadata/name");
  if (type == "DELETED") {
    objects_.erase(name);
  } else {
    json::value fresh = kept(object);
    if (objects_.contains(name) && objects_.at(name) == fresh) return;
    objects_[name] = std::move(fresh);
  }
  markChanged();
}

json::value Mirror::kept(const json::value& object) const {
  return extract_ != nullptr ? extract_(object) : object;
}

void Mirror::markChanged() {
  hasChanged_ = true;
  changed_.notify();
}

}  // namespace sandlot::control::kubernetes

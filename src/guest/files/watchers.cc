#include <list>

#include "base/text.h"
#include "guest/files/event_feed.h"
#include "guest/files/services.h"

namespace sandlot::guest {
namespace {

constexpr size_t kMaxWatchers = 256;
constexpr size_t kEventLogLimit = 1 << 20;
constexpr size_t kAllEventLogsLimit = 8 << 20;
constexpr size_t kEventCost = 48;
constexpr size_t kEventBatchSize = 64 << 10;
constexpr Duration kWatcherLapse = 60s;

// A watcher's latest events, encoded because that is their smallest form.
class EventLog {
 public:
  EventLog(std::string root, size_t& total) : root_(std::move(root)), total_(total) {}
  ~EventLog() { total_ -= cost_; }

  uint64_t last() const { return first_ + events_.size() - 1; }

  void append(link::FileEvent event) {
    event.sequence = last() + 1;
    const size_t cost = events_.emplace_back(link::encode(event)).size() + kEventCost;
    cost_ += cost;
    total_ += cost;
    const size_t limit =
        total_ > kAllEventLogsLimit ? kAllEventLogsLimit / kMaxWatchers : kEventLogLimit;
    for (; cost_ > limit; events_.pop_front(), ++first_) {
      cost_ -= events_.front().size() + kEventCost;
      total_ -= events_.front().size() + kEventCost;
    }
  }

  link::FileEvents after(uint64_t position, size_t limit) const {
    link::FileEvents batch{.position = position};
    if (position > last() || position + 1 < first_) {
      batch.position = first_ - 1;
      batch.events.push_back({batch.position, link::FileEventKind::Overflow, ".", root_});
    }
    for (size_t size = 0; batch.position < last() && size < limit;) {
      const std::string& event = events_[++batch.position - first_];
      batch.events.push_back(link::decode<link::FileEvent>(event));
      size += event.size();
    }
    return batch;
  }

 private:
  std::string root_;
  size_t& total_;
  std::deque<std::string> events_;
  uint64_t first_ = 1;
  size_t cost_ = 0;
};

struct Watcher {
  Watcher(std::string root, size_t& total) : log(std::move(root), total) {}

  EventLog log;
  uint64_t taken = 0;
  std::optional<EventFeed> feed;  // Empty once it was removed.
  std::list<Action> readers;
  Action expire;  // If it is transient.
  std::optional<Timer> lapse;

  void wakeReaders() const {
    for (const Action& wake : readers) wake();
  }
  void awaitReader() {
    if (expire && feed && readers.empty()) lapse.emplace(kWatcherLapse, expire);
  }
};

class WatcherTable {
 public:
  explicit WatcherTable(const Machine& machine) : machine_(machine) {}

  void add(const link::AddWatcherRequest& request, const Reply& reply) {
    if (watchers_.contains(request.watcher)) return reply.succeed();
    if (watchers_.size() + arming_ >= kMaxWatchers) {
      throw Error(Code::RateLimited, "the sandbox has 256 file watchers already; remove some");
    }
    const auto tree = std::make_shared<TreeWatch>(machine_, request.options);
    offload([tree] { tree->arm(); },
            [this, tree, request, reply](const std::exception_ptr& failure) {
              --arming_;
              if (failure) return reply.fail(Error::from(failure));
              if (!watchers_.contains(request.watcher)) install(request, tree);
              reply.succeed();
            });
    ++arming_;
  }

  std::shared_ptr<Watcher> find(const std::string& id) const {
    const auto found = watchers_.find(id);
    if (found == watchers_.end()) {
      throw Error(Code::NotFound, "the sandbox has no watcher " + quote(id));
    }
    return found->second;
  }

  void remove(const std::string& id) {
    const auto watcher = find(id);
    watchers_.erase(id);
    watcher->lapse.reset();
    watcher->feed.reset();
    watcher->wakeReaders();
  }

  void take(const std::string& id, const Reply& reply) const {
    const auto watcher = find(id);
    watcher->feed->catchUp([watcher, reply] {
      const link::FileEvents batch = watcher->log.after(watcher->taken, kEventLogLimit);
      watcher->taken = batch.position;
      reply.succeed(batch);
    });
  }

 private:
  void install(const link::AddWatcherRequest& request, const std::shared_ptr<TreeWatch>& tree) {
    const auto watcher = std::make_shared<Watcher>(tree->root(), logTotal_);
    watcher->feed.emplace(tree, [&self = *watcher](std::vector<link::FileEvent> events) {
      for (link::FileEvent& event : events) self.log.append(std::move(event));
      self.wakeReaders();
    });
    if (request.transient) watcher->expire = [this, id = request.watcher] { remove(id); };
    watcher->awaitReader();
    watchers_[request.watcher] = watcher;
  }

  const Machine& machine_;
  size_t logTotal_ = 0;
  size_t arming_ = 0;
  std::unordered_map<std::string, std::shared_ptr<Watcher>> watchers_;
};

class EventResponder final : public Responder {
 public:
  EventResponder(std::shared_ptr<Watcher> watcher, std::optional<uint64_t> after, Action wake)
      : watcher_(std::move(watcher)),
        place_(watcher_->readers.insert(watcher_->readers.end(), std::move(wake))),
        position_(after.value_or(watcher_->log.last())) {
    watcher_->lapse.reset();
  }

  ~EventResponder() override {
    watcher_->readers.erase(place_);
    watcher_->awaitReader();
  }

  bool step(link::Lane& lane) override {
    if (!std::exchange(begun_, true)) sendResult(lane, link::FileEvents{.position = position_});
    while (position_ != watcher_->log.last()) {
      if (!lane.hasRoom()) return true;
      const link::FileEvents batch = watcher_->log.after(position_, kEventBatchSize);
      position_ = batch.position;
      sendResult(lane, batch);
    }
    if (!watcher_->feed) throw Error(Code::NotFound, "the watcher was removed");
    return true;
  }

 private:
  std::shared_ptr<Watcher> watcher_;
  std::list<Action>::iterator place_;
  uint64_t position_;
  bool begun_ = false;
};

}  // namespace

void serveWatchers(Dispatcher& dispatcher, const Machine& machine) {
  using namespace link;
  // Each watcher has an instance, and the defaults would leave none for root's own programs.
  writeFile("/proc/sys/fs/inotify/max_user_instances", std::to_string(4 * kMaxWatchers));
  writeFile("/proc/sys/fs/inotify/max_user_watches", "65536");

  const auto table = std::make_shared<WatcherTable>(machine);
  dispatcher.onDeferred<AddWatcherRequest>(
      Method::AddWatcher, [table](const AddWatcherRequest& request, const Reply& reply) {
        table->add(request, reply);
      });
  dispatcher.on<Name>(Method::RemoveWatcher, [table](const Name& id) { table->remove(id.value); });
  dispatcher.onDeferred<Name>(Method::TakeEvents, [table](const Name& id, const Reply& reply) {
    table->take(id.value, reply);
  });
  dispatcher.onStream<ReadWatcherRequest>(
      Method::ReadWatcher, [table](const ReadWatcherRequest& request, Action wake) {
        return std::make_unique<EventResponder>(table->find(request.watcher), request.after,
                                                std::move(wake));
      });
}

}  // namespace sandlot::guest

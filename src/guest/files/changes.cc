#include "guest/files/change_log.h"
#include "guest/files/event_feed.h"
#include "guest/files/services.h"

namespace sandlot::guest {
namespace {

constexpr size_t kMaxRoots = 64;
constexpr std::array kDefaultExcludes{".git",  ".hg",         ".svn",          "node_modules",
                                      ".venv", "__pycache__", ".pytest_cache", ".mypy_cache",
                                      ".npm",  ".cache",      ".ruff_cache"};

struct Tracking {
  std::string settings;
  ChangeLog log{now()};
  std::list<EventFeed> feeds;
};

class ChangeTracker {
 public:
  explicit ChangeTracker(const Machine& machine) : machine_(machine) {}

  void configure(const link::ChangeTracking& settings, const Reply& reply) {
    if (tracking_ && tracking_->settings == link::encode(settings)) return reply.succeed(summary());
    const uint64_t attempt = ++attempts_;
    if (!settings.enabled) {
      stop();
      return reply.succeed(summary());
    }
    const auto trees = treesFor(settings);
    offload(
        [trees] {
          for (const auto& tree : trees) tree->arm();
        },
        [this, attempt, settings, trees, reply](const std::exception_ptr& failure) {
          if (failure) return reply.fail(Error::from(failure));
          if (attempt == attempts_) start(settings, trees);
          reply.succeed(summary());
        });
  }

  void query(const link::ChangeQuery& query, const Reply& reply) const {
    if (!tracking_) return reply.succeed(summary());
    const auto behind = std::make_shared<size_t>(tracking_->feeds.size());
    for (EventFeed& feed : tracking_->feeds) {
      feed.catchUp([behind, tracking = tracking_, query, reply] {
        if (--*behind == 0) reply.succeed(tracking->log.query(query));
      });
    }
  }

 private:
  using Trees = std::vector<std::shared_ptr<TreeWatch>>;

  link::Changes summary() const { return tracking_ ? tracking_->log.summary() : link::Changes(); }

  Trees treesFor(link::ChangeTracking settings) const {
    if (settings.roots.size() > kMaxRoots) {
      throw Error(Code::InvalidRequest, "at most 64 roots can be tracked").with("field", "roots");
    }
    if (settings.roots.empty()) settings.roots = {"~", "/tmp"};
    if (settings.defaultExcludes) {
      settings.exclude.insert(settings.exclude.end(), kDefaultExcludes.begin(),
                              kDefaultExcludes.end());
    }
    const link::Actor actor{.rights = link::Rights::Root};
    const FileAccess access(machine_, actor);
    Trees trees;
    for (const std::string& path : settings.roots) {
      const std::string root = access.resolve(path);
      trees.push_back(
          std::make_shared<TreeWatch>(machine_, link::WatchOptions{actor, root, true},
                                      [root, globs = settings.exclude](const std::string& name) {
                                        return !matchesAny(globs, root, name);
                                      }));
    }
    return trees;
  }

  void start(const link::ChangeTracking& settings, const Trees& trees) {
    stop();
    tracking_ = std::make_shared<Tracking>();
    tracking_->settings = link::encode(settings);
    for (const auto& tree : trees) {
      tracking_->feeds.emplace_back(tree, [&log = tracking_->log, root = tree->root(),
                                           globs = settings.include](const auto& events) {
        const Time time = now();
        for (const link::FileEvent& event : events) {
          const bool always = globs.empty() || event.kind == link::FileEventKind::Overflow;
          if (always || matchesAny(globs, root, event.name)) log.record(root, event, time);
        }
      });
    }
  }

  void stop() {
    if (const auto tracking = std::exchange(tracking_, nullptr)) tracking->feeds.clear();
  }

  const Machine& machine_;
  std::shared_ptr<Tracking> tracking_;
  uint64_t attempts_ = 0;  // The latest settings win, whichever is armed first.
};

}  // namespace

void serveChanges(Dispatcher& dispatcher, const Machine& machine) {
  using namespace link;
  const auto tracker = std::make_shared<ChangeTracker>(machine);
  dispatcher.onDeferred<ChangeTracking>(
      Method::TrackChanges, [tracker](const ChangeTracking& settings, const Reply& reply) {
        tracker->configure(settings, reply);
      });
  dispatcher.onDeferred<ChangeQuery>(
      Method::ListChanges,
      [tracker](const ChangeQuery& query, const Reply& reply) { tracker->query(query, reply); });
}

}  // namespace sandlot::guest

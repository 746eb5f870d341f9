#include "guest/files/event_feed.h"

namespace sandlot::guest {
namespace {

// After a poll, events gather for this long, so that a flood is handled in batches.
constexpr Duration kPollRest = 10ms;

}  // namespace

struct EventFeed::State : std::enable_shared_from_this<State> {
  std::shared_ptr<TreeWatch> tree;
  Sink sink;  // Empty once the feed is gone.
  std::optional<Watch> watch;
  std::optional<Timer> rest;
  bool busy = false;
  bool pending = false;
  std::vector<Action> waiting;

  void advance() {
    if (busy || (waiting.empty() && (!pending || rest))) return;
    const auto events = std::make_shared<std::vector<link::FileEvent>>();
    offload([tree = tree, events] { *events = tree->poll(); },
            [self = shared_from_this(), events, done = waiting](const std::exception_ptr& failure) {
              if (failure) events->push_back({.name = ".", .path = self->tree->root()});
              self->deliver(std::move(*events), done);
            });
    busy = true;
    pending = false;
    waiting.clear();
  }

  void deliver(std::vector<link::FileEvent> events, const std::vector<Action>& done) {
    busy = false;
    if (sink) sink(std::move(events));
    for (const Action& action : done) action();
    if (!sink) return close();
    rest.emplace(kPollRest, [this] {
      rest.reset();
      advance();
    });
    advance();
  }

  void close() {
    for (const Action& action : std::exchange(waiting, {})) action();
    // Closing an inotify descriptor waits for the kernel.
    const auto last = std::make_shared<std::shared_ptr<TreeWatch>>(std::move(tree));
    offload([last] { last->reset(); }, [](const std::exception_ptr&) {});
  }
};

EventFeed::EventFeed(std::shared_ptr<TreeWatch> tree, Sink sink)
    : state_(std::make_shared<State>()) {
  state_->tree = std::move(tree);
  state_->sink = std::move(sink);
  state_->watch.emplace(state_->tree->descriptor(), EPOLLIN | EPOLLET, [this] {
    state_->pending = true;
    state_->advance();
  });
}

EventFeed::~EventFeed() {
  state_->sink = nullptr;
  state_->watch.reset();
  state_->rest.reset();
  if (!state_->busy) state_->close();
}

void EventFeed::catchUp(Action done) {
  state_->waiting.push_back(std::move(done));
  state_->advance();
}

}  // namespace sandlot::guest

#pragma once

#include "guest/files/tree_watch.h"

namespace sandlot::guest {

// Polls an armed TreeWatch on a worker whenever it has something, and passes that on.
class EventFeed {
 public:
  using Sink = std::function<void(std::vector<link::FileEvent>)>;

  EventFeed(std::shared_ptr<TreeWatch> tree, Sink sink);
  EventFeed(const EventFeed&) = delete;
  EventFeed& operator=(const EventFeed&) = delete;
  ~EventFeed();

  // Calls `done` once all that has happened so far was passed on, or the feed is gone.
  void catchUp(Action done);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace sandlot::guest

#include "link/host/watchers.h"

#include "base/text.h"
#include "link/file_protocol.h"
#include "link/host/caller.h"

namespace sandlot::link {
namespace {

// FileEvents, each still encoded: two bytes from a guest can be hundreds once decoded.
struct EncodedEvents {
  std::vector<std::string> events;
  uint64_t position = 0;
};
SANDLOT_MESSAGE(EncodedEvents, m.events, m.position)

class ResumingEventReader final : public FileEventReader {
 public:
  ResumingEventReader(Agent agent, ReadWatcherRequest request, bool owning)
      : agent_(std::move(agent)), request_(std::move(request)), owning_(owning) {}
  ~ResumingEventReader() override { cancel(); }

  Task<FileEvent> next() override {
    if (subscription_.cancelled()) throwCancelled();
    while (next_ == batch_.size()) {
      const auto body = co_await subscription_.next();
      if (!body) throwMalformed();
      auto batch = decode<EncodedEvents>(*body);
      request_.after = batch.position;
      batch_ = std::move(batch.events);
      next_ = 0;
    }
    co_return decode<FileEvent>(batch_[next_++]);
  }

  void cancel() override {
    subscription_.cancel();
    if (!std::exchange(owning_, false)) return;
    tellInBackground(makeCall(agent_, Method::RemoveWatcher, Name{request_.watcher}));
  }

 private:
  Agent agent_;
  ReadWatcherRequest request_;
  bool owning_;
  std::vector<std::string> batch_;
  size_t next_ = 0;
  Subscription subscription_{[this] { return makeCall(agent_, Method::ReadWatcher, request_); }};
};

Task<std::unique_ptr<FileEventReader>> armed(Call add, std::unique_ptr<FileEventReader> reader) {
  co_await tell(std::move(add));
  co_return reader;
}

Task<std::vector<FileEvent>> askEvents(Call call) {
  FileEvents batch = co_await ask<FileEvents>(std::move(call));
  co_return std::move(batch.events);
}

}  // namespace

Task<std::unique_ptr<FileEventReader>> Watchers::watch(WatchOptions options) const {
  const AddWatcherRequest request{toHex(randomId()), std::move(options), true};
  return armed(
      makeCall(agent_, Method::AddWatcher, request, Repeat::Harmful),
      std::make_unique<ResumingEventReader>(agent_, ReadWatcherRequest{request.watcher, 0}, true));
}

Task<> Watchers::add(std::string id, WatchOptions options) const {
  const AddWatcherRequest request{std::move(id), std::move(options)};
  return tell(makeCall(agent_, Method::AddWatcher, request, Repeat::Harmful));
}

Task<> Watchers::remove(std::string id) const {
  return tell(makeCall(agent_, Method::RemoveWatcher, Name{std::move(id)}, Repeat::Harmful));
}

Task<std::vector<FileEvent>> Watchers::take(std::string id) const {
  return askEvents(makeCall(agent_, Method::TakeEvents, Name{std::move(id)}, Repeat::Harmful));
}

std::unique_ptr<FileEventReader> Watchers::read(std::string id,
                                                std::optional<uint64_t> sequence) const {
  return std::make_unique<ResumingEventReader>(agent_, ReadWatcherRequest{std::move(id), sequence},
                                               false);
}

Task<Changes> Watchers::trackChanges(ChangeTracking tracking) const {
  return ask<Changes>(makeCall(agent_, Method::TrackChanges, tracking, Repeat::Harmful));
}

Task<Changes> Watchers::changes(ChangeQuery query) const {
  return ask<Changes>(makeCall(agent_, Method::ListChanges, query));
}

}  // namespace sandlot::link

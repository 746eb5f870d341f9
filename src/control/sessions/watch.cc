#include "control/sessions/watch.h"

#include "link/host/watchers.h"

namespace sandlot::control {

json::object toRequest(const link::WatchOptions& options) {
  return {{"path", options.path}, {"recursive", options.recursive}};
}

std::optional<link::WatchOptions> watchOf(const store::Session& session) {
  if (session.kind != store::SessionKind::FileWatch) return std::nullopt;
  const json::value request = session.request;
  return link::WatchOptions{.path = getText(request, "path"),
                            .recursive = get<bool>(request, "recursive")};
}

Task<> serveWatch(store::Database& database, std::shared_ptr<Attachment> attachment) {
  const auto session = co_await recordAttach(database, *attachment);
  if (!session) co_return attachment->close(event::CloseReason::Revoked);
  const link::WatchOptions options = watchOf(*session).value();
  const link::Watchers watchers(attachment->agent());
  const std::shared_ptr<link::FileEventReader> reader = co_await watchers.watch(options);
  attachment->markStarted([reader] { reader->cancel(); });
  if (session->attaches > 1) attachment->announce(event::ChangesMissed());
  while (true) {
    link::FileEvent change = co_await attachment->nextFrom<link::FileEvent>(*reader);
    event::Any event = event::ChangesMissed();
    if (change.kind != link::FileEventKind::Overflow) event = std::move(change);
    co_await attachment->deliver(std::move(event));
  }
}

}  // namespace sandlot::control

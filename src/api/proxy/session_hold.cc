#include "api/proxy/session_hold.h"

namespace sandlot::api::proxy {

Task<std::unique_ptr<SessionHold>> SessionHold::take(const Services& services,
                                                     http::Exchange& exchange,
                                                     store::Session session) {
  const control::AttachOptions options;
  const auto attachment = co_await services.sessions.attach(std::move(session), options,
                                                            after(control::kArrivalPatience));
  if (attachment->closed()) throw Error(Code::Unauthorized, "the session has ended");
  co_return std::make_unique<SessionHold>(exchange, attachment);
}

SessionHold::SessionHold(http::Exchange& exchange, std::shared_ptr<control::Attachment> attachment)
    : attachment_(std::move(attachment)) {
  attachment_->markStarted([this, &exchange] {
    if (!released_) exchange.abort();
  });
}

SessionHold::~SessionHold() {
  released_ = true;
  attachment_->close(control::event::CloseReason::Client);
}

}  // namespace sandlot::api::proxy

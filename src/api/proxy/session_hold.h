#pragma once

#include "api/call.h"

namespace sandlot::api::proxy {

// A request's place among the streams of a port session. When the session is revoked or the server
// stops, the request's connection is cut.
class SessionHold {
 public:
  // Wakes the sandbox if it wakes on access.
  static Task<std::unique_ptr<SessionHold>> take(const Services& services, http::Exchange& exchange,
                                                 store::Session session);

  SessionHold(http::Exchange& exchange, std::shared_ptr<control::Attachment> attachment);
  SessionHold(const SessionHold&) = delete;
  SessionHold& operator=(const SessionHold&) = delete;
  ~SessionHold();

  const link::Agent& agent() const { return attachment_->agent(); }

 private:
  std::shared_ptr<control::Attachment> attachment_;
  bool released_ = false;
};

}  // namespace sandlot::api::proxy

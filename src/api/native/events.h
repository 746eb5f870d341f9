#pragma once

#include "api/call.h"
#include "http/sse.h"

// A session's events on the wire.
namespace sandlot::api::native {

inline constexpr auto kExitStatusNames =
    enumNames<link::ExitKind>("exited", "signaled", "timed_out");

http::Event encodeEvent(const std::string& sessionId, const control::event::Any& event);
// An event whose data is `fields` and the type.
http::Event makeEvent(std::string_view type, const json::object& fields);
http::Event errorEvent(std::string_view code, const Error& error);

// An attachment that is closed when its client hangs up or this ends, so that no process waits for
// a reader who has gone.
class Attached {
 public:
  Attached(http::Exchange& exchange, std::shared_ptr<control::Attachment> attachment);
  Attached(const Attached&) = delete;
  Attached& operator=(const Attached&) = delete;
  ~Attached() { attachment_->close(control::event::CloseReason::Client); }

  control::Attachment& operator*() const { return *attachment_; }

 private:
  std::shared_ptr<control::Attachment> attachment_;
  std::shared_ptr<void> watch_;
};

// Sends the events, up to and with `closed`.
Task<> relayEvents(control::Attachment& attachment, http::EventWriter& writer);

}  // namespace sandlot::api::native

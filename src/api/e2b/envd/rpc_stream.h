#pragma once

#include "api/e2b/envd/frames.h"
#include "api/e2b/envd/rpc.h"

namespace sandlot::api::e2b::envd {

// Both directions of a streaming call. The response begins with its first frame.
class RpcStream {
 public:
  static constexpr std::string_view kContentType = "application/connect+json";

  explicit RpcStream(http::Exchange& exchange) : exchange_(exchange) {}

  // The call's deadline, which counts from the first time that it is asked for.
  Deadline deadline();

  // Nothing at the end of the request.
  Task<std::optional<json::value>> receive();
  // For a method whose request is one message.
  Task<json::value> receiveOnly();

  // A message's JSON. It throws once the client has gone, so that nothing counts as delivered.
  Task<> send(std::string_view message);
  // Only the first call counts.
  Task<> end(const json::object& ending);

  // Awaits `work`, and sends `keepAlive`, unless that is empty, whenever the stream has been quiet
  // for long. At the deadline, or when the client hangs up, it calls `cancel` to end the work.
  Task<> supervise(Task<> work, std::function<void()> cancel, std::string_view keepAlive);

 private:
  Task<> write(FrameKind kind, std::string_view payload);
  Task<> perform(Task<> work);
  Task<> keepTime(const std::function<void()>& cancel, std::string_view keepAlive);

  http::Exchange& exchange_;
  FrameParser parser_{kMessageLimit};
  std::optional<Deadline> deadline_;
  Deadline lastSent_ = Deadline::clock::now();
  bool requestEnded_ = false;
  bool responseEnded_ = false;
  bool workEnded_ = false;
  Signal changed_;
};

}  // namespace sandlot::api::e2b::envd

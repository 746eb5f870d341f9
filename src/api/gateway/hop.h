#pragma once

#include "api/gateway/envelope.h"
#include "base/watchdog.h"
#include "http/client.h"
#include "http/exchange.h"

namespace sandlot::api::gateway {

// For a node to take a connection, and again for it to acknowledge a request.
inline constexpr Duration kNodePatience = 4s;

// With all but the first, the client has been sent nothing.
enum class Outcome {
  Answered,
  Bounced,      // The sandbox is not, or no longer, that node's.
  Unreachable,  // The node took no connection.
  Silent,       // It was sent the request and said nothing, so it may yet act on it.
  Unheard,      // The connection ended before the node had the request.
};

// One try at relaying a request to a node, and its answer back. Once the node has acknowledged the
// request, there is no time limit.
class Hop {
 public:
  Hop(http::Exchange& exchange, Envelope envelope);

  // Throws what is wrong with the client's body, unless the node had answered by then.
  Task<Outcome> run(std::shared_ptr<http::Client> node);

  const std::string& nodeId() const { return envelope_.nodeId; }
  // Whether the answer is of a kind that need never end.
  bool isStream() const { return isStream_; }
  // Makes it look to the client as if the node had gone, and to the node as if the client had.
  void cut();

 private:
  Task<> sendHead(http::Client& node);
  void hearInterim(int status);
  void hearHangUp();
  void expectProgress();
  Task<> sendBody();
  Task<> copyBody();
  Task<> answer();
  Task<> relayResponse();
  Task<> relayUpgrade();

  http::Exchange& exchange_;
  Envelope envelope_;
  bool upgrading_;
  bool awaitsInvitation_;
  std::unique_ptr<http::Call> call_;
  Outcome outcome_ = Outcome::Unheard;
  bool bodySent_ = false;
  bool bodyUnwanted_ = false;
  bool isStream_ = false;
  std::optional<Error> badBody_;
  Signal changed_;
  std::optional<Watchdog> silence_;
  std::optional<Watchdog> stall_;  // Set once the client has hung up before its body went out.
  std::optional<Watchdog> windUp_;
  std::shared_ptr<void> hangUpWatch_;
};

}  // namespace sandlot::api::gateway

#include "egress/inject/relay.h"

#include <vector>

#include "base/text.h"
#include "http/reader.h"
#include "http/tls.h"
#include "http/writer.h"

namespace sandlot::egress {
namespace {

using http::Framing;
using http::Reader;

constexpr size_t kRelayBytes = 32 * 1024;
// How long a guest has to read the last answer and close its side.
constexpr Duration kLinger = 60s;

// Reads `from`, a Stream or a Reader, to its end. False if `to` would take no more.
template <typename Source, typename Sink>
Task<bool> pour(Source& from, Sink& to) {
  std::vector<char> buffer(kRelayBytes);
  while (true) {
    const size_t count = co_await from.read(buffer);
    if (count == 0) co_return true;
    const auto failure = co_await attempt(to.write(std::string_view(buffer.data(), count)));
    if (failure) co_return false;
  }
}

Task<> sendRejection(Stream& guest, const Rejection& rejection) {
  const std::string body = "Sandlot did not send this request: " + rejection.reason + "\n";
  http::ResponseHead head{.status = rejection.status};
  head.headers.add("Content-Type", "text/plain; charset=utf-8");
  head.headers.add("Connection", "close");
  const std::string message = http::formatHead(head, Framing::of(body.size())) + body;
  co_await guest.write(message);
}

// Removes the hop-by-hop headers, but for an offer or acceptance of another protocol.
void prepareHeaders(http::Headers& headers, bool upgrades, bool closes) {
  const std::string protocols(headers.get("Upgrade"));
  headers.removeHopByHop();
  if (upgrades) headers.set("Upgrade", protocols);
  if (upgrades || closes) headers.set("Connection", upgrades ? "Upgrade" : "close");
}

// One task carries requests and another responses, so that both bodies can flow at once. A request
// is not read until the one before it has been answered.
class Relay {
 public:
  Relay(const Interception& connection, std::shared_ptr<Stream> guest,
        std::shared_ptr<Stream> server, const SecretLookup& lookUp)
      : connection_(connection),
        lookUp_(lookUp),
        guestTls_(std::move(guest)),
        serverTls_(std::move(server)),
        guest_(guestTls_),
        server_(serverTls_) {}

  Task<> run() {
    std::vector<Task<>> directions;
    directions.push_back(cutOnFailure(carryRequests()));
    directions.push_back(cutOnFailure(carryResponses()));
    co_await allOf(std::move(directions));
  }

 private:
  enum class Phase { Idle, AwaitingResponse, Upgraded, Ended };

  // What a response's framing depends on.
  struct Request {
    std::unique_ptr<Reader> reader;
    bool isHead = false;
    bool hasBody = false;
    bool oldVersion = false;
    bool upgrades = false;
    bool isLast = false;
  };

  void enter(Phase phase) {
    if (phase_ != Phase::Ended) phase_ = phase;
    phaseChanged_.notify();
  }

  Task<> cutOnFailure(Task<> direction) {
    const auto failure = co_await attempt(std::move(direction));
    if (!failure) co_return;
    enter(Phase::Ended);
    guest_.close();
    server_.close();
  }

  Task<> carryRequests() {
    for (bool more = true; more && phase_ == Phase::Idle;) {
      more = co_await carryRequest();
      // Reading ahead shows when a guest stops waiting, which the server must learn.
      if (more && guest_.buffered().empty()) more = co_await guest_.fill();
      while (more && phase_ == Phase::AwaitingResponse) co_await phaseChanged_.wait();
    }
    if (guest_.broken()) throw Error(Code::ServiceUnavailable, "the guest's connection broke");
    if (phase_ == Phase::Upgraded) co_await pour(guest_, server_);
    if (phase_ == Phase::Idle) server_.close();
    if (phase_ != Phase::Idle && phase_ != Phase::Ended) co_await http::finishTls(serverTls_);
    // Closing a stream with unread input resets it, and the guest could lose what it was sent last.
    co_await http::discardInput(*connection_.guest);
  }

  // False if no other may follow.
  Task<bool> carryRequest() {
    auto reader = Reader::make(guest_, Reader::Kind::Request);
    std::optional<Reader::Head> head;
    std::optional<Rejection> rejection;
    try {
      head = co_await reader->readHead(kMaxHeadBytes);
      if (head) http::checkRequestLine(head->request);
    } catch (const Error& error) {
      rejection = Rejection{http::isTooLarge(error) ? 431 : 400, error.what()};
    }
    if (!rejection && !head) co_return false;
    Framing framing;
    if (!rejection) {
      framing = prepareRequest(*head);
      rejection = co_await inject(head->request, connection_, lookUp_);
    }
    if (phase_ == Phase::Ended) co_return false;
    if (rejection) {
      if (connection_.refused) connection_.refused(rejection->reason);
      co_await sendRejection(guest_, *rejection);
      co_return false;
    }
    request_.reader = std::move(reader);
    enter(Phase::AwaitingResponse);
    http::Writer writer(server_, http::formatHead(head->request, framing), framing);
    head.reset();  // The body may take for ever.
    co_return co_await carryMessage(*request_.reader, writer);
  }

  Framing prepareRequest(Reader::Head& head) {
    http::Headers& headers = head.request.headers;
    const bool hasBody = head.bodyLength != uint64_t{0};
    const bool isFramed = hasBody || headers.find("Content-Length");
    const std::string& method = head.request.method;
    request_.isHead = method == "HEAD";
    request_.hasBody = hasBody;
    request_.oldVersion = head.oldVersion;
    request_.upgrades = headers.lists("Connection", "upgrade") && headers.find("Upgrade");
    // A server that ignores such a body would take it for the start of the next request, and that
    // request's secret for its content.
    const bool hasStrayBody = hasBody && method != "POST" && method != "PUT" && method != "PATCH";
    request_.isLast = !head.keepAlive || head.oldVersion || hasStrayBody;
    prepareHeaders(headers, request_.upgrades, request_.isLast);
    return isFramed ? Framing::of(head.bodyLength) : Framing();
  }

  // False if the other side would take no more. A server that stops reading may still answer.
  static Task<bool> carryMessage(Reader& reader, http::Writer& writer) {
    // The body may be waiting for an answer to the head, as with "Expect: 100-continue".
    std::optional<Error> failure;
    if (!reader.done()) failure = co_await attempt(writer.write(std::string_view()));
    bool taken = !failure;
    if (taken && !reader.done()) taken = co_await pour(reader, writer);
    if (taken) failure = co_await attempt(writer.end());
    co_return taken && !failure;
  }

  Task<> carryResponses() {
    for (bool more = true; more;) {
      if (server_.buffered().empty()) more = co_await server_.fill();
      // A server that speaks unasked is about to close.
      more = more && phase_ == Phase::AwaitingResponse;
      if (more) more = co_await carryResponse();
    }
    if (phase_ == Phase::Upgraded) {
      const bool taken = co_await pour(server_, guest_);
      if (!taken) throw guestLeft();
    } else {
      enter(Phase::Ended);
      server_.close();
      linger_ = http::closeAfter(connection_.guest, kLinger);
    }
    co_await http::finishTls(guestTls_);
  }

  // False if no other may follow.
  Task<bool> carryResponse() {
    const auto kind = request_.isHead ? Reader::Kind::ResponseToHead : Reader::Kind::Response;
    const auto reader = Reader::make(server_, kind);
    auto head = co_await reader->readHead(kMaxHeadBytes);
    if (!head) co_return false;
    if (head->response.status < 200) co_return co_await carryInterim(head->response);

    const Framing framing = framingOf(*head, reader->done());
    // A server that refuses a request may have left its body unread, even if all of it was sent.
    const int status = head->response.status;
    const bool refusesBody =
        (status >= 300 && !request_.reader->done()) || (status >= 400 && request_.hasBody);
    const bool isLast = request_.isLast || !head->keepAlive || refusesBody ||
                        framing.kind == Framing::Kind::UntilClose;
    prepareHeaders(head->response.headers, false, isLast);
    http::Writer writer(guest_, http::formatHead(head->response, framing),
                        reader->done() ? Framing() : framing);
    head.reset();
    const bool taken = co_await carryMessage(*reader, writer);
    if (!taken) throw guestLeft();
    if (isLast || !request_.reader->done()) co_return false;
    enter(Phase::Idle);
    co_return true;
  }

  Task<bool> carryInterim(http::ResponseHead& head) {
    const bool switches = head.status == 101;
    if (switches && !request_.upgrades) co_return false;
    prepareHeaders(head.headers, switches, false);
    const std::string text = http::formatHead(head, Framing());
    if (!request_.oldVersion) co_await guest_.write(text);
    if (switches) enter(Phase::Upgraded);
    co_return !switches;
  }

  Framing framingOf(const Reader::Head& head, bool withoutBody) const {
    const http::Headers& headers = head.response.headers;
    // An answer to HEAD tells the length of a body that it does not have.
    const auto length = parseNumber<uint64_t>(headers.get("Content-Length"));
    if (withoutBody) return length ? Framing::of(length) : Framing();
    if (head.bodyLength) return Framing::of(head.bodyLength);
    const bool chunked = headers.find("Transfer-Encoding") && !request_.oldVersion;
    return {chunked ? Framing::Kind::Chunked : Framing::Kind::UntilClose};
  }

  static Error guestLeft() { return {Code::ServiceUnavailable, "the guest stopped reading"}; }

  const Interception& connection_;
  const SecretLookup& lookUp_;
  std::shared_ptr<Stream> guestTls_;
  std::shared_ptr<Stream> serverTls_;
  http::Connection guest_;
  http::Connection server_;
  Request request_;
  Phase phase_ = Phase::Idle;
  Signal phaseChanged_;
  std::shared_ptr<void> linger_;
};

}  // namespace

Task<> relay(const Interception& connection, std::shared_ptr<Stream> guest,
             std::shared_ptr<Stream> server, const SecretLookup& lookUp) {
  Relay both(connection, std::move(guest), std::move(server), lookUp);
  co_await both.run();
}

Task<> rejectFirstRequest(const Interception& connection, std::shared_ptr<Stream> guest,
                          const Rejection& rejection) {
  const auto limit = http::closeAfter(connection.guest, kLinger);
  http::Connection buffered(guest);
  const auto reader = Reader::make(buffered, Reader::Kind::Request);
  co_await reader->readHead(kMaxHeadBytes);
  co_await sendRejection(buffered, rejection);
  co_await http::finishTls(guest);
  co_await http::discardInput(*connection.guest);
}

}  // namespace sandlot::egress

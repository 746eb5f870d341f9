#include "egress/name_service.h"

#include <algorithm>

#include "base/text.h"
#include "base/watchdog.h"
#include "egress/flow.h"
#include "egress/turns.h"
#include "egress/wire_reader.h"

namespace sandlot::egress {
namespace {

constexpr Duration kQueryPatience = 30s;

std::string loggable(std::string_view name) {
  std::string text = lowerCase(name);
  std::ranges::replace_if(text, [](char letter) { return letter <= ' ' || letter > '~'; }, '?');
  return text;
}

class NameConnection final : public Flow {
 public:
  using Flow::Flow;

  static Task<> serve(std::unique_ptr<NameConnection> self, link::Agent agent, uint64_t id) {
    co_await attempt(self->answerAll(std::move(agent), id));
    if (!self->guest_) co_return;
    self->guest_->close();
    co_await self->guest_->released();
  }

  void end() override {
    if (guest_) guest_->abort();
  }

  // Each query is judged by itself.
  void onNewPolicy() override {}

 private:
  Task<> answerAll(link::Agent agent, uint64_t id) {
    guest_ = co_await link::GuestSocket::accept(std::move(agent), id);
    const auto failure = co_await attempt(answerUntilMalformed());
    if (failure) guest_->finish();
  }

  Task<> answerUntilMalformed() {
    for (Turns turns;;) {
      co_await turns.take();
      const Watchdog idle(after(kQueryPatience), [this] { end(); });
      const std::string length = co_await readExactly(*guest_, 2);
      std::string query = co_await readExactly(*guest_, WireReader(length).number(2));
      const auto answer = co_await answerQuery(gateway(), std::move(query), Protocol::Tcp);
      if (!answer) co_return;
      const std::string framed = twoBytes(answer->size()) + *answer;
      co_await guest_->write(framed);
    }
  }

  std::shared_ptr<link::GuestSocket> guest_;
};

}  // namespace

Task<std::optional<std::string>> answerQuery(Gateway& gateway, std::string bytes,
                                             Protocol protocol) {
  const auto query = dns::parseQuery(std::exchange(bytes, {}));
  Decision decision{.rule = "malformed query"};
  if (query) decision = gateway.decideLookup(query->name);
  const auto entry = std::make_shared<LogEntry>();
  entry->kind = TrafficKind::Dns;
  entry->name = query ? loggable(query->name) : "";
  entry->allowed = decision.allowed;
  entry->rule = decision.rule;
  const bool pointless = query && query->type == dns::kTypeAaaa && !hostHasIpv6();
  if (!pointless || !decision.allowed) gateway.journal().add(entry);

  if (!query) co_return std::nullopt;
  // Not "refused", which musl ignores until its time runs out.
  if (!decision.allowed) co_return dns::emptyAnswer(*query, dns::Status::NoSuchName);
  if (pointless) co_return dns::emptyAnswer(*query, dns::Status::Ok);
  try {
    Resolution found = co_await gateway.lookUp(*query, protocol, *entry);
    if (found.answer.status == dns::Status::NoSuchName) entry->error = "no such name";
    co_return std::move(found.bytes);
  } catch (const Error& error) {
    entry->error = error.what();
  }
  co_return dns::emptyAnswer(*query, dns::Status::Failure);
}

Task<> serveNamesOverTcp(std::shared_ptr<Gateway> gateway, link::Agent agent, uint64_t attempt) {
  return NameConnection::serve(std::make_unique<NameConnection>(std::move(gateway), Protocol::Tcp),
                               std::move(agent), attempt);
}

}  // namespace sandlot::egress

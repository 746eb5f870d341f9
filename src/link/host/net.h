#pragma once

#include "base/stream.h"
#include "link/host/agent.h"
#include "link/net_protocol.h"

namespace sandlot::link {

class Subscription;

// The connections and datagrams that programs in a guest send out. It carries on across epochs.
// An agent that is too old for it throws ENOTSUP.
class OutgoingTraffic {
 public:
  // `onEpoch` runs when attempts that were announced so far no longer count.
  OutgoingTraffic(Agent agent, std::function<void()> onEpoch);
  ~OutgoingTraffic();

  const Agent& agent() const { return agent_; }
  Task<ConnectionAttempt> nextAttempt();
  Task<> refuse(uint64_t attempt);
  Task<Datagram> nextDatagram();
  Task<> send(Datagram datagram);
  // For good. Those who wait throw.
  void cancel();

 private:
  Agent agent_;
  std::unique_ptr<Subscription> attempts_;
  std::unique_ptr<Subscription> datagrams_;
};

// The far end of a connection that a program in the guest has made. Close or abort it when done.
class GuestSocket final : public Stream {
 public:
  static Task<std::shared_ptr<GuestSocket>> accept(Agent agent, uint64_t attempt);
  explicit GuestSocket(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

  Task<size_t> read(std::span<char> buffer) override;
  Task<> write(std::string_view bytes) override;
  void finish() override;
  // What was written still arrives. Unless finish() came first, a reset follows it.
  void close() override;
  // A reset, at once.
  void abort();

  // Bytes that were read, to be read again.
  void putBack(std::string bytes) { putBack_ = std::move(bytes); }
  // Waits for input or its end. False if the deadline came first.
  Task<bool> readable(Deadline deadline);
  // Waits until the guest has let go of the connection, or it was reset.
  Task<> released();
  // By either side, or by a new epoch.
  bool wasReset() const { return released_ || (closed_ && !finished_); }

 private:
  static Task<> receiveAll(std::shared_ptr<GuestSocket> self);
  static Task<> sendEndings(std::shared_ptr<GuestSocket> self);
  Task<> receiveSegments();

  std::shared_ptr<Channel> channel_;
  Signal changed_;
  Signal ending_;
  std::string putBack_;
  std::string segment_;
  size_t taken_ = 0;
  bool inputEnded_ = false;
  bool writing_ = false;
  bool finished_ = false;
  bool closed_ = false;
  bool released_ = false;
};

}  // namespace sandlot::link

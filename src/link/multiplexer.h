#pragma once

#include <memory>
#include <optional>
#include <span>
#include <unordered_map>

#include "link/frames.h"
#include "link/shared_bytes.h"

struct nghttp2_session;

namespace sandlot::link {

inline constexpr size_t kMaxMessageSize = 2 << 20;
// What a peer may send ahead of a lane's reader.
inline constexpr size_t kLaneWindow = 256 << 10;
inline constexpr uint32_t kMaxLanes = 8192;

class Multiplexer;

// One HTTP/2 stream, carrying whole messages in both directions.
class Lane {
 public:
  // Called when any of the answers below may have changed. It must only take note.
  std::function<void()> onChange;

  // A longer message from the peer breaks the protocol.
  size_t longestMessage = kMaxMessageSize;

  // Senders wait while this is false, which is what bounds the queue.
  bool hasRoom() const { return queued_ < kLaneWindow / 4; }
  void send(std::string message);
  // One message, which is these parts in a row.
  void send(std::span<const SharedBytes> parts);
  void finish();
  // The peer may send more only as its messages are taken.
  std::optional<std::string> receive();
  // The peer has finished, and all its messages were taken.
  bool ended() const { return peerFinished_ && inbox_.empty(); }
  // Reset by either side, or its epoch is over. Messages that had arrived can still be taken.
  bool aborted() const { return aborted_; }
  // Gives the lane up. The host resets it unless both sides have finished. The guest finishes it
  // and discards whatever else comes.
  void close();

 private:
  friend class Multiplexer;

  void accept(std::string_view bytes);
  std::string_view parse(std::string_view bytes);
  void credit(size_t count);
  void resume();
  void emit(size_t count, Frames& frames);
  void changed() const;

  Multiplexer* owner_ = nullptr;  // Null once the stream is gone.
  int32_t id_ = 0;
  std::deque<SharedBytes> outbox_;
  size_t queued_ = 0;
  std::deque<std::string> inbox_;
  std::string unparsed_;  // Beyond a full inbox, where tiny messages would cost many times more.
  std::string prefix_;    // The length of the message that is arriving, and then its bytes.
  std::string partial_;
  size_t prepaid_ = 0;  // Bytes of the oldest message that were credited before it was whole.
  bool announced_ = false;
  bool finished_ = false;
  bool peerFinished_ = false;
  bool discarding_ = false;
  bool aborted_ = false;
};

// One epoch's lanes, over nghttp2. It does no I/O. Only the host opens lanes. Once a method has
// thrown, the peer has broken the protocol and the multiplexer must be dropped.
class Multiplexer {
 public:
  enum class Side { Host, Guest };

  explicit Multiplexer(Side side);
  Multiplexer(const Multiplexer&) = delete;
  Multiplexer& operator=(const Multiplexer&) = delete;
  // Aborts every lane.
  ~Multiplexer();

  // These must only take note, as Lane::onChange.
  std::function<void(std::shared_ptr<Lane>)> onOpened;
  std::function<void()> onOutput;

  std::shared_ptr<Lane> open();
  void receive(std::string_view bytes);
  // Writes what is due, for as long as there is room.
  void drain(Frames& frames);

 private:
  friend class Lane;
  struct Callbacks;

  std::shared_ptr<Lane> add(int32_t id);
  Lane* find(int32_t id) const;
  void remove(int32_t id, bool aborted);
  void announce(Lane& lane);
  void wake() const;
  void check(long result) const;

  Side side_;
  nghttp2_session* session_ = nullptr;
  std::unordered_map<int32_t, std::shared_ptr<Lane>> lanes_;
  Frames* sink_ = nullptr;
  const char* violation_ = nullptr;
};

}  // namespace sandlot::link

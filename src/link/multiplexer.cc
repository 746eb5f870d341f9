#include "link/multiplexer.h"

#include <nghttp2/nghttp2.h>

#include <array>

#include "base/defer.h"
#include "base/error.h"

namespace sandlot::link {
namespace {

constexpr size_t kFrameHeaderSize = 9;
// Only lanes have limits; the session's window must never be what stops one.
constexpr int32_t kSessionWindow = NGHTTP2_MAX_WINDOW_SIZE;
// A peer that takes nothing must not make requests, resets and replies pile up for ever.
constexpr size_t kMaxQueuedFrames = 8 * kMaxLanes;

std::string_view view(const uint8_t* bytes, size_t count) {
  return {reinterpret_cast<const char*>(bytes), count};
}

}  // namespace

struct Multiplexer::Callbacks {
  static Multiplexer& self(void* pointer) { return *static_cast<Multiplexer*>(pointer); }

  static int frameReceived(nghttp2_session*, const nghttp2_frame* frame, void* pointer) {
    Multiplexer& owner = self(pointer);
    const nghttp2_frame_hd& header = frame->hd;
    if (header.type == NGHTTP2_GOAWAY) owner.violation_ = "it ended the session";
    if (header.type == NGHTTP2_PUSH_PROMISE) owner.violation_ = "it opened a stream";
    if (header.type != NGHTTP2_HEADERS && header.type != NGHTTP2_DATA) return 0;
    if (header.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      owner.onOpened(owner.add(header.stream_id));
    }
    Lane* lane = owner.find(header.stream_id);
    if (lane != nullptr && (header.flags & NGHTTP2_FLAG_END_STREAM) != 0) {
      if (!lane->discarding_ && !lane->prefix_.empty()) owner.violation_ = "a message is cut short";
      lane->peerFinished_ = true;
      lane->changed();
    }
    return 0;
  }

  static int invalidFrame(nghttp2_session*, const nghttp2_frame*, int error, void* pointer) {
    // Frames for a stream that was just reset are in order.
    if (error != NGHTTP2_ERR_STREAM_CLOSED) self(pointer).violation_ = nghttp2_strerror(error);
    return 0;
  }

  static int dataReceived(nghttp2_session* session, uint8_t, int32_t id, const uint8_t* bytes,
                          size_t count, void* pointer) {
    nghttp2_session_consume_connection(session, count);
    Multiplexer& owner = self(pointer);
    if (Lane* lane = owner.find(id)) {
      // nghttp2 only queues a reset for this, which a peer can keep from being sent.
      if (nghttp2_session_get_stream_effective_recv_data_length(session, id) >
          static_cast<int32_t>(kLaneWindow)) {
        owner.violation_ = "it sent beyond a window";
      } else {
        lane->accept(view(bytes, count));
      }
    }
    return owner.violation_ == nullptr ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static int streamClosed(nghttp2_session*, int32_t id, uint32_t, void* pointer) {
    Multiplexer& owner = self(pointer);
    const Lane* lane = owner.find(id);
    if (lane == nullptr) return 0;
    const bool whole = lane->peerFinished_ && lane->finished_ && lane->queued_ == 0;
    if (!whole && owner.side_ == Side::Host) owner.violation_ = "it reset a stream";
    owner.remove(id, !whole);
    return 0;
  }

  static ssize_t measureData(nghttp2_session*, int32_t id, uint8_t*, size_t limit, uint32_t* flags,
                             nghttp2_data_source*, void* pointer) {
    const Lane* lane = self(pointer).find(id);
    if (lane == nullptr || (lane->queued_ == 0 && !lane->finished_)) return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (lane->finished_ && lane->queued_ <= limit) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(std::min(limit, lane->queued_));
  }

  static int sendData(nghttp2_session*, nghttp2_frame* frame, const uint8_t* header, size_t count,
                      nghttp2_data_source*, void* pointer) {
    Multiplexer& owner = self(pointer);
    owner.sink_->write(view(header, kFrameHeaderSize));
    owner.find(frame->hd.stream_id)->emit(count, *owner.sink_);
    return owner.sink_->hasRoom() ? 0 : NGHTTP2_ERR_PAUSE;
  }

  static constexpr nghttp2_data_provider kProvider{{}, measureData};
};

Multiplexer::Multiplexer(Side side) : side_(side) {
  nghttp2_session_callbacks* callbacks = nullptr;
  check(nghttp2_session_callbacks_new(&callbacks));
  const Defer dropCallbacks([&] { nghttp2_session_callbacks_del(callbacks); });
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::frameReceived);
  nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, Callbacks::invalidFrame);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::dataReceived);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::streamClosed);
  nghttp2_session_callbacks_set_send_data_callback(callbacks, Callbacks::sendData);

  nghttp2_option* options = nullptr;
  check(nghttp2_option_new(&options));
  const Defer dropOptions([&] { nghttp2_option_del(options); });
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_http_messaging(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  nghttp2_option_set_peer_max_concurrent_streams(options, kMaxLanes);
  // Cancelling is ordinary here, and the guest trusts the host.
  nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);

  const auto make = side == Side::Host ? nghttp2_session_client_new2 : nghttp2_session_server_new2;
  check(make(&session_, callbacks, this, options));
  const std::array<nghttp2_settings_entry, 3> settings{{
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxLanes},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kLaneWindow},
  }};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kSessionWindow);
}

Multiplexer::~Multiplexer() {
  while (!lanes_.empty()) remove(lanes_.begin()->first, true);
  nghttp2_session_del(session_);
}

std::shared_ptr<Lane> Multiplexer::open() {
  const int32_t id =
      nghttp2_submit_request(session_, nullptr, nullptr, 0, &Callbacks::kProvider, nullptr);
  check(id);
  auto lane = add(id);
  lane->announced_ = true;
  return lane;
}

// The guest's empty headers wait for its first message, so that both go in one write.
void Multiplexer::announce(Lane& lane) {
  lane.announced_ = true;
  nghttp2_submit_response(session_, lane.id_, nullptr, 0, &Callbacks::kProvider);
}

void Multiplexer::receive(std::string_view bytes) {
  check(nghttp2_session_mem_recv(session_, reinterpret_cast<const uint8_t*>(bytes.data()),
                                 bytes.size()));
}

void Multiplexer::drain(Frames& frames) {
  sink_ = &frames;
  while (frames.hasRoom()) {
    const uint8_t* bytes = nullptr;
    const ssize_t count = nghttp2_session_mem_send(session_, &bytes);
    check(count);
    if (count == 0) break;
    frames.write(view(bytes, count));
  }
  if (nghttp2_session_want_read(session_) == 0) violation_ = "the session is over";
  check(0);
}

void Multiplexer::check(long result) const {
  const char* reason = violation_;
  if (reason == nullptr && result < 0) reason = nghttp2_strerror(static_cast<int>(result));
  if (reason == nullptr && session_ != nullptr &&
      nghttp2_session_get_outbound_queue_size(session_) > kMaxQueuedFrames) {
    reason = "it takes nothing";
  }
  if (reason != nullptr) {
    throw Error(Code::Internal, std::string("the other end broke the link's protocol: ") + reason);
  }
}

std::shared_ptr<Lane> Multiplexer::add(int32_t id) {
  auto lane = std::make_shared<Lane>();
  lane->owner_ = this;
  lane->id_ = id;
  return lanes_[id] = lane;
}

Lane* Multiplexer::find(int32_t id) const {
  const auto found = lanes_.find(id);
  return found == lanes_.end() ? nullptr : found->second.get();
}

void Multiplexer::remove(int32_t id, bool aborted) {
  const std::shared_ptr<Lane> lane = std::move(lanes_.extract(id).mapped());
  lane->owner_ = nullptr;
  lane->aborted_ = aborted;
  lane->outbox_.clear();
  lane->queued_ = 0;
  lane->changed();
}

void Multiplexer::wake() const {
  if (onOutput && nghttp2_session_want_write(session_) != 0) onOutput();
}

}  // namespace sandlot::link

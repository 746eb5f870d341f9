// All that the host reads from a guest: frames, lanes and messages. Also the link's resumption.

#include <array>
#include <random>

#include "base/text.h"
#include "link/export_protocol.h"
#include "link/file_protocol.h"
#include "link/guest_end.h"
#include "link/net_protocol.h"
#include "target.h"

namespace sandlot::fuzz {
namespace {

using namespace sandlot::link;

// An input's first byte.
enum class LinkLevel : char { Messages, Frames, Lanes, Resumption, Count };

constexpr size_t kLanes = 3;

template <typename Message>
void checkAsMessage(std::string_view bytes) {
  std::string once;
  if (refusalOf([&] { once = encode(decode<Message>(bytes)); }, Code::Internal)) return;
  require(encode(decode<Message>(once)) == once, "a message survives being passed on");
}

void checkMessages(std::string_view bytes) {
  static constexpr std::array kChecks{
      checkAsMessage<ProcessInfo>,    checkAsMessage<OutputMessage>,
      checkAsMessage<FileEvents>,     checkAsMessage<Changes>,
      checkAsMessage<WriteProgress>,  checkAsMessage<TreePiece>,
      checkAsMessage<Datagram>,       checkAsMessage<ConnectionAttempt>,
      checkAsMessage<ListeningPorts>, checkAsMessage<Usage>,
      checkAsMessage<MadeFolder>};
  for (const auto check : kChecks) check(bytes);
  try {
    unpackReply(std::string(bytes));
  } catch (const Error& error) {
    const std::string_view text = error.what();
    require(validUtf8(text) == text && text.find_first_of("\x1B\r\n") == std::string_view::npos,
            "a guest's complaint is safe to show");
    require(error.code() != Code::Unauthorized && error.code() != Code::QuotaExceeded,
            "a guest cannot blame a caller's key or quota");
  }
}

std::string takeOutput(Frames& frames) {
  std::string bytes;
  for (std::string_view piece; !(piece = frames.output()).empty(); frames.sent(piece.size())) {
    bytes += piece;
  }
  return bytes;
}

HostPipe greetingHost() {
  HostPipe host(1);
  host.greet(2);
  host.frames().write("request");
  return host;
}

std::string deliveredFrom(const std::vector<std::string_view>& pieces) {
  HostPipe host = greetingHost();
  std::string delivered;
  const auto feed = [&] {
    for (const std::string_view piece : pieces) {
      host.receive(piece, [&](std::string_view bytes) { delivered += bytes; });
    }
  };
  const auto refusal = refusalOf(feed, Code::Internal);
  return delivered + refusal.value_or("");
}

// The host's multiplexer, with lanes open, takes a guest's bytes between calls of its own.
void checkLanes(Choices choices) {
  Multiplexer host(Multiplexer::Side::Host);
  std::array<std::shared_ptr<Lane>, kLanes> lanes;
  for (auto& lane : lanes) (lane = host.open())->longestMessage = 1000;
  const auto converse = [&] {
    while (choices.left() > 0) {
      Frames discarded;
      host.drain(discarded);
      host.receive(choices.counted(2));
      const uint32_t choice = choices.number(1);
      auto& lane = lanes[choice / 8 % kLanes];
      if (choice % 8 == 1) lane->send("request");
      if (choice % 8 == 2) lane->finish();
      if (choice % 8 == 3) std::exchange(lane, host.open())->close();
      if (choice % 8 < 4) continue;
      while (const auto message = lane->receive()) {
        require(message->size() <= lane->longestMessage, "a message is within its lane's limit");
      }
    }
  };
  refusalOf(converse, Code::Internal);
}

// Both real ends. The guest echoes each lane, over a line that is cut at will.
class EchoLine {
 public:
  EchoLine() {
    for (auto& lane : lanes_) lane = host_.open();
    pipe_.greet(nonces_());
  }

  void play(Choices choices) {
    while (choices.left() > 0) {
      const uint32_t choice = choices.number(1);
      const size_t amount = size_t{choices.number(1)} << (choice & 0x80 ? 7 : 0);
      switch (choice % 8) {
        case 0: send(choice / 8 % kLanes, amount); break;
        case 1: cut(amount); break;
        case 2:
        case 3:
        case 4: carryToGuest(amount); break;
        default: carryToHost(amount);
      }
    }
    while (carryToGuest(SIZE_MAX) + carryToHost(SIZE_MAX) > 0) continue;
    for (const auto& awaited : awaited_) require(awaited.empty(), "every message comes back");
  }

 private:
  void send(size_t lane, size_t size) {
    if (!lanes_[lane]->hasRoom()) return;
    lanes_[lane]->send(awaited_[lane].emplace_back(size, static_cast<char>(--filling_)));
  }

  // Some of what was on its way still arrives, just ahead of the next connection's bytes.
  void cut(size_t arriving) {
    for (std::string* wire : {&toGuest_, &toHost_}) wire->resize(std::min(wire->size(), arriving));
    pipe_.greet(nonces_());
  }

  size_t carryToGuest(size_t most) {
    host_.drain(pipe_.frames());
    toGuest_ += takeOutput(pipe_.frames());
    const size_t count = std::min(most, toGuest_.size());
    guest_.receive(std::string_view(toGuest_).substr(0, count));
    toGuest_.erase(0, count);
    for (const auto& lane : echoing_) {
      while (auto message = lane->receive()) lane->send(std::move(*message));
    }
    return count;
  }

  size_t carryToHost(size_t most) {
    for (std::string_view piece; !(piece = guest_.output()).empty(); guest_.sent(piece.size())) {
      toHost_ += piece;
    }
    const size_t count = std::min(most, toHost_.size());
    pipe_.receive(std::string_view(toHost_).substr(0, count),
                  [&](std::string_view bytes) { host_.receive(bytes); });
    toHost_.erase(0, count);
    for (size_t lane = 0; lane < kLanes; ++lane) {
      for (; const auto message = lanes_[lane]->receive(); awaited_[lane].pop_front()) {
        require(!awaited_[lane].empty() && message == awaited_[lane].front(),
                "messages come back once, whole and in order");
      }
    }
    return count;
  }

  HostPipe pipe_{1};
  Multiplexer host_{Multiplexer::Side::Host};
  std::array<std::shared_ptr<Lane>, kLanes> lanes_;
  std::array<std::deque<std::string>, kLanes> awaited_;
  std::vector<std::shared_ptr<Lane>> echoing_;
  GuestEnd guest_{[this](std::shared_ptr<Lane> lane) { echoing_.push_back(std::move(lane)); }};
  std::string toGuest_;
  std::string toHost_;
  std::mt19937_64 nonces_{1};
  uint8_t filling_ = 0;
};

void checkLink(std::string_view input) {
  Choices choices(input);
  const auto level = static_cast<LinkLevel>(choices.number(1) % static_cast<int>(LinkLevel::Count));
  const std::string_view rest = choices.take(choices.left());
  switch (level) {
    case LinkLevel::Messages: return checkMessages(rest);
    case LinkLevel::Frames:
      return require(deliveredFrom({rest}) == deliveredFrom(cutUp(rest)),
                     "cuts make no difference");
    case LinkLevel::Lanes: return checkLanes(Choices(rest));
    default: return EchoLine().play(Choices(rest.substr(0, 400)));
  }
}

std::string framesOfARealGuest() {
  HostPipe host = greetingHost();
  GuestPipe guest;
  require(guest.receive(takeOutput(host.frames()), nullptr), "a greeting begins an epoch");
  std::string bytes = "stale";
  for (const char* payload : {"one", "two"}) {
    guest.frames().write(payload);
    bytes += takeOutput(guest.frames());
  }
  return bytes;
}

std::string lanesOfARealGuest() {
  using namespace std::string_literals;
  const auto frame = [](char type, char flags, char lane, const std::string& payload) {
    return '\0' + egress::twoBytes(payload.size()) + type + flags + "\0\0\0"s + lane + payload;
  };
  const std::string settings = frame(4, 0, 0, "\0\4\0\4\0\0"s) + frame(4, 1, 0, "");
  const std::string reply = frame(1, 4, 1, "") + frame(0, 0, 1, "\2\0\0\0ok\1\0"s);
  const std::string ending = frame(8, 0, 1, "\0\0\1\0"s) + frame(0, 1, 1, "\0\0!"s);
  return counted(settings) + '\1' + counted(reply) + '\4' + counted("") + '\2' + counted(ending) +
         '\4' + counted(frame(1, 4, 3, "")) + '\x0B' + counted(frame(3, 0, 5, "\0\0\0\x08"s)) +
         '\0';
}

Inputs linkSeeds() {
  using namespace std::string_literals;
  const auto at = [](LinkLevel level, const std::string& bytes) {
    return static_cast<char>(level) + bytes;
  };
  const FileEntry entry{.path = "/a", .metadata = {{"k", "v"}}, .target = FileStatus()};
  return {at(LinkLevel::Messages, encode(FileEvents{{{.sequence = 1, .entry = entry}}})),
          at(LinkLevel::Messages, encode(ProcessInfo{{.arguments = {"a"}}, 1, Exit()})),
          at(LinkLevel::Messages, packFailure(Error(Code::NotFound, "no", 2).with("field", "cwd"))),
          at(LinkLevel::Frames, framesOfARealGuest()),
          at(LinkLevel::Lanes, lanesOfARealGuest()),
          at(LinkLevel::Resumption, "\x80\xFF\x08\5\2\xFF\5\xFF\2\x70\1\x09\x82\x40\5\x20\1\0"s)};
}

}  // namespace

const Target targets::link{checkLink, linkSeeds};

}  // namespace sandlot::fuzz

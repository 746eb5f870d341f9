#include "link/handshake.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <random>

#include "base/error.h"

namespace sandlot::link {
namespace {

constexpr size_t kAll = SIZE_MAX;

// Two ends and the serial line between them, on which connections leave no marks.
struct Line {
  std::mt19937_64 random;
  HostPipe host{1};
  GuestPipe guest;
  std::string toGuest, toHost;
  std::string hostSent, guestSent, hostGot, guestGot;
  int epochs = 0;

  explicit Line(uint64_t seed) : random(seed) { host.greet(random()); }

  size_t upTo(size_t most) { return random() % (most + 1); }
  size_t amount() { return 1 + upTo(upTo(2) == 0 ? 70'000 : 40); }

  void write(Frames& frames, std::string& record) {
    std::string bytes(amount(), '\xFF');
    for (size_t index = 0; index < bytes.size(); index += 7) bytes[index] = char(random());
    if (!frames.hasRoom()) return;
    frames.write(bytes);
    record += bytes;
  }

  static bool transmit(Frames& frames, std::string& wire, size_t most) {
    const std::string_view bytes = frames.output().substr(0, most);
    if (bytes.empty()) return false;
    wire += bytes;
    frames.sent(bytes.size());
    return true;
  }

  static std::string take(std::string& wire, size_t most) {
    std::string bytes = wire.substr(0, most);
    wire.erase(0, most);
    return bytes;
  }

  void feedGuest(size_t most) {
    if (guest.receive(take(toGuest, most), [&](auto bytes) { guestGot += bytes; })) {
      ++epochs;
      guestGot.clear();
      guestSent.clear();
    }
  }

  void feedHost(size_t most) {
    host.receive(take(toHost, most), [&](auto bytes) { hostGot += bytes; });
  }

  // What was on its way arrives in part, and the new connection's bytes follow it directly.
  void cut() {
    for (std::string* wire : {&toGuest, &toHost}) {
      const size_t lost = upTo(1) == 0 ? upTo(wire->size()) : std::min(upTo(12), wire->size());
      wire->resize(wire->size() - lost);
    }
    host.greet(random());
  }

  void wander(int steps) {
    while (steps-- > 0) {
      const size_t step = upTo(20);
      if (step < 2) write(host.frames(), hostSent);
      if (step >= 2 && step < 4 && epochs > 0) write(guest.frames(), guestSent);
      if (step >= 4 && step < 8) transmit(host.frames(), toGuest, amount());
      if (step >= 8 && step < 12) transmit(guest.frames(), toHost, amount());
      if (step >= 12 && step < 16) feedGuest(amount());
      if (step >= 16 && step < 20) feedHost(amount());
      if (step == 20) cut();
    }
  }

  void settle() {
    do {
      feedGuest(kAll);
      feedHost(kAll);
    } while (transmit(host.frames(), toGuest, kAll) || transmit(guest.frames(), toHost, kAll));
  }
};

TEST(ResumablePipe, DeliversEveryByteOnceWhereverItIsCut) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    Line line(seed);
    line.wander(2000);
    line.settle();
    RC_ASSERT(line.epochs == 1);
    RC_ASSERT(bool(line.guestGot == line.hostSent));
    RC_ASSERT(bool(line.hostGot == line.guestSent));
  }));
}

TEST(ResumablePipe, LetsNothingOfAnOldEpochIntoANewOne) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    Line line(seed);
    line.settle();
    line.wander(300);
    line.host = HostPipe(2);
    line.hostSent.clear();
    line.hostGot.clear();
    line.cut();
    line.wander(1000);
    line.settle();
    RC_ASSERT(line.epochs == 2);
    RC_ASSERT(bool(line.guestGot == line.hostSent));
    RC_ASSERT(bool(line.hostGot == line.guestSent));
  }));
}

TEST(ResumablePipe, StopsAWriterUntilThePeerAcknowledges) {
  Line line(1);
  line.settle();
  size_t writes = 0;
  for (; line.host.frames().hasRoom(); ++writes) {
    line.host.frames().write("x");
    Line::transmit(line.host.frames(), line.toGuest, kAll);
  }
  EXPECT_LT(writes, Frames::kReplayLimit / 100) << "tiny frames must count for their overhead";
  line.settle();
  EXPECT_TRUE(line.host.frames().hasRoom());
  EXPECT_EQ(line.guestGot, std::string(writes, 'x'));
}

TEST(ResumablePipe, RefusesAFrameWithAnyByteOfItsEnvelopeChanged) {
  for (const size_t offset : {3, 4, 11, 16, 23}) {
    Line line(1);
    line.settle();
    line.guest.frames().write("data");
    Line::transmit(line.guest.frames(), line.toHost, kAll);
    line.toHost.at(offset) ^= 1;
    EXPECT_THROW(line.feedHost(kAll), Error) << offset;
    EXPECT_EQ(line.hostGot, "");
  }
}

TEST(ResumablePipe, NoticesAGuestThatHasForgottenTheEpoch) {
  Line line(1);
  line.settle();
  line.guest = GuestPipe();
  line.cut();
  EXPECT_THROW(line.settle(), Error);
}

}  // namespace
}  // namespace sandlot::link

#include "link/host/connection.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <random>

#include "base/crypto.h"
#include "link/guest_end.h"

namespace sandlot::link {
namespace {

// The real guest end behind socket pairs. Each lane echoes, as fast as the host reads.
class EchoGuest : public std::enable_shared_from_this<EchoGuest> {
 public:
  size_t cutWithin = SIZE_MAX;  // Each connection ends after a random number of bytes, up to this.
  std::string nonsense;         // Sent once, in place of the next output.
  int dials = 0;
  size_t taken = 0;

  std::shared_ptr<Connection> connect() {
    return Connection::start([self = shared_from_this()] { return dial(self); });
  }

 private:
  static Task<std::unique_ptr<Stream>> dial(std::shared_ptr<EchoGuest> self) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "make a socket pair");
    ++self->dials;
    spawn(serve(self, std::make_unique<FdStream>(Fd(ends[0]))));
    co_return std::make_unique<FdStream>(Fd(ends[1]));
  }

  static Task<> serve(std::shared_ptr<EchoGuest> self, std::unique_ptr<FdStream> stream) {
    const auto turn = co_await self->mutex_.lock();
    co_await attempt(self->converse(*stream));
  }

  Task<> converse(Stream& stream) {
    size_t budget = cutWithin == SIZE_MAX ? SIZE_MAX : 1 + random_() % cutWithin;
    std::vector<char> buffer(64 << 10);
    while (budget > 0) {
      echo();
      const std::string bytes(end_.output().substr(0, budget));
      if (bytes.empty()) {
        const auto room = std::span(buffer).first(std::min(buffer.size(), budget));
        const size_t count = co_await stream.read(room);
        if (count == 0) break;
        end_.receive({buffer.data(), count});
        budget -= count;
        continue;
      }
      end_.sent(bytes.size());
      budget -= bytes.size();
      const std::string written = nonsense.empty() ? bytes : std::exchange(nonsense, {});
      co_await stream.write(written);
    }
  }

  void echo() {
    for (const auto& lane : lanes_) {
      for (std::optional<std::string> message; lane->hasRoom() && (message = lane->receive());) {
        taken += message->size();
        lane->send(std::move(*message));
      }
      if (lane->ended()) lane->finish();
    }
    std::erase_if(lanes_, [](const auto& lane) { return lane->ended() || lane->aborted(); });
  }

  std::mt19937 random_{7};
  Mutex mutex_;
  std::vector<std::shared_ptr<Lane>> lanes_;
  GuestEnd end_{[this](std::shared_ptr<Lane> lane) { lanes_.push_back(std::move(lane)); }};
};

Task<> sendAll(Channel& channel, const std::vector<std::string>& messages) {
  for (const std::string& message : messages) co_await channel.send(message);
  channel.finish();
}

Task<> expectAll(Channel& channel, const std::vector<std::string>& messages) {
  for (const std::string& message : messages) {
    const auto echoed = co_await channel.receive(kNever);
    EXPECT_TRUE(echoed == message);
  }
  const auto end = co_await channel.receive(kNever);
  EXPECT_FALSE(end);
}

Task<> expectEcho(Connection& connection, size_t count, size_t size) {
  std::vector<std::string> messages;
  while (messages.size() < count) messages.push_back(randomBytes(size));
  const auto channel = co_await connection.open();
  std::vector<Task<>> halves;
  halves.push_back(sendAll(*channel, messages));
  halves.push_back(expectAll(*channel, messages));
  co_await allOf(std::move(halves));
}

Task<bool> isInterrupted(Channel& channel) {
  try {
    co_await channel.receive(kNever);
  } catch (const Interrupted&) {
    co_return true;
  } catch (const Error&) {
    co_return false;
  }
  co_return false;
}

class ConnectionTest : public testing::Test {
 protected:
  ~ConnectionTest() override {
    connection->close();
    runLoop(sleepFor(1ms));
  }

  Task<> cuts();
  Task<> stall();
  Task<> readAround(Channel& stalled, const std::vector<std::string>& messages);
  Task<> crowd();
  Task<> tinyMessages();
  Task<> limit();
  Task<> cancellations();
  Task<> brokenProtocol();
  Task<> endings();

  std::shared_ptr<EchoGuest> guest = std::make_shared<EchoGuest>();
  std::shared_ptr<Connection> connection = guest->connect();
};

Task<> ConnectionTest::cuts() {
  guest->cutWithin = 1 << 20;
  connection->redial();
  std::vector<Task<>> echoes;
  echoes.push_back(expectEcho(*connection, 1, kMaxMessageSize));
  echoes.push_back(expectEcho(*connection, 30, 33'333));
  echoes.push_back(expectEcho(*connection, 1000, 0));
  co_await allOf(std::move(echoes));
  EXPECT_GT(guest->dials, 8);
}
TEST_F(ConnectionTest, HidesCutsFromChannels) { runLoop(cuts()); }

Task<> ConnectionTest::readAround(Channel& stalled, const std::vector<std::string>& messages) {
  constexpr size_t kOtherTraffic = 8 << 20;
  co_await expectEcho(*connection, 8, kOtherTraffic / 8);
  EXPECT_GT(guest->taken, kOtherTraffic);
  EXPECT_LT(guest->taken, kOtherTraffic + 2 * kLaneWindow);
  co_await expectAll(stalled, messages);
}

Task<> ConnectionTest::stall() {
  const std::vector<std::string> messages(200, randomBytes(20'000));
  const auto stalled = co_await connection->open();
  std::vector<Task<>> tasks;
  tasks.push_back(sendAll(*stalled, messages));
  tasks.push_back(readAround(*stalled, messages));
  co_await allOf(std::move(tasks));
}
TEST_F(ConnectionTest, BoundsAStalledChannelAndServesOthers) { runLoop(stall()); }

Task<> ConnectionTest::crowd() {
  std::vector<std::shared_ptr<Channel>> channels;
  while (channels.size() < 1500) {
    channels.push_back(co_await connection->open());
    co_await channels.back()->send(std::to_string(channels.size()));
  }
  for (size_t number = channels.size(); number > 0; --number) {
    const auto echoed = co_await channels[number - 1]->receive(kNever);
    EXPECT_EQ(echoed, std::to_string(number));
  }
}
TEST_F(ConnectionTest, KeepsManyChannelsOpenAtOnce) { runLoop(crowd()); }

Task<> ConnectionTest::tinyMessages() {
  std::vector<std::string> messages;
  while (messages.size() < 3000) messages.push_back(std::to_string(messages.size()));
  const auto channel = co_await connection->open();
  co_await sendAll(*channel, messages);
  co_await expectAll(*channel, messages);
}
TEST_F(ConnectionTest, KeepsTheOrderOfManyTinyMessages) { runLoop(tinyMessages()); }

Task<> ConnectionTest::limit() {
  const auto channel = co_await connection->open();
  limitMessages(*channel, 2);
  co_await channel->send("ab");
  const auto echoed = co_await channel->receive(kNever);
  EXPECT_EQ(echoed, "ab");
  co_await channel->send("abc");
  const bool interrupted = co_await isInterrupted(*channel);
  EXPECT_TRUE(interrupted);
}
TEST_F(ConnectionTest, BeginsANewEpochAtAMessageBeyondItsLimit) { runLoop(limit()); }

Task<> ConnectionTest::cancellations() {
  const auto witness = co_await connection->open();
  for (int count = 0; count < 3000; ++count) {
    const auto channel = co_await connection->open();
    co_await channel->send("x");
    if (count % 2 == 0) co_await channel->receive(kNever);
  }
  co_await witness->send("alive");
  const auto echoed = co_await witness->receive(kNever);
  EXPECT_EQ(echoed, "alive");
}
TEST_F(ConnectionTest, TakesAnyNumberOfCancellations) { runLoop(cancellations()); }

Task<> ConnectionTest::brokenProtocol() {
  co_await expectEcho(*connection, 1, 1);
  guest->nonsense = std::string(100, 'x');
  const auto channel = co_await connection->open();
  co_await channel->send("x");
  const bool interrupted = co_await isInterrupted(*channel);
  EXPECT_TRUE(interrupted);
  co_await expectEcho(*connection, 1, 1);
}
TEST_F(ConnectionTest, BeginsANewEpochWhenTheGuestTalksNonsense) { runLoop(brokenProtocol()); }

Task<> ConnectionTest::endings() {
  const auto cancelled = co_await connection->open();
  const auto silent = co_await connection->open();
  EXPECT_THROW(co_await silent->receive(after(1ms)), Error);
  cancelled->cancel();
  bool interrupted = co_await isInterrupted(*cancelled);
  EXPECT_FALSE(interrupted);
  connection->close();
  interrupted = co_await isInterrupted(*silent);
  EXPECT_TRUE(interrupted);
  EXPECT_THROW(co_await connection->open(), Interrupted);
}
TEST_F(ConnectionTest, TellsDeadlinesCancellingAndClosingApart) { runLoop(endings()); }

}  // namespace
}  // namespace sandlot::link

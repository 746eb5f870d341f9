#include "guest/dispatcher.h"

#include <gtest/gtest.h>

#include "link/guest_end.h"

namespace sandlot::guest {
namespace {

using namespace link;

class DispatcherTest : public testing::Test {
 protected:
  DispatcherTest() {
    dispatcher.onDeferred<Nothing>(Method::Signal,
                                   [&](Nothing, const Reply& reply) { runs.push_back(reply); });
    beginEpoch();
  }

  void beginEpoch() {
    ++epoch;
    pipe.emplace(epoch).greet(epoch << 32);
    host.emplace(Multiplexer::Side::Host);
  }

  std::shared_ptr<Lane> ask(Method method, std::string_view id) {
    auto lane = host->open();
    lane->send(encode(Request{static_cast<uint32_t>(method), id}));
    lane->finish();
    settle();
    return lane;
  }

  uint64_t answerOn(Lane& lane) {
    settle();
    return decode<Number>(unpackReply(lane.receive().value())).value;
  }

  void settle() {
    while (true) {
      host->drain(pipe->frames());
      dispatcher.advance();
      if (const std::string bytes(pipe->frames().output()); !bytes.empty()) {
        pipe->frames().sent(bytes.size());
        end.receive(bytes);
      } else if (const std::string answer(end.output()); !answer.empty()) {
        end.sent(answer.size());
        pipe->receive(answer, [&](auto payload) { host->receive(payload); });
      } else {
        return;
      }
    }
  }

  Dispatcher dispatcher;
  GuestEnd end{[this](std::shared_ptr<Lane> lane) { dispatcher.adopt(std::move(lane)); }};
  uint64_t epoch = 0;
  std::optional<HostPipe> pipe;
  std::optional<Multiplexer> host;
  std::vector<Reply> runs;
};

TEST_F(DispatcherTest, RunsARequestWithAnIdOnceAcrossEpochs) {
  ask(Method::Signal, "id");
  beginEpoch();
  const auto whilePending = ask(Method::Signal, "id");
  runs.at(0).succeed(Number{42});
  EXPECT_EQ(answerOn(*whilePending), 42);
  beginEpoch();
  EXPECT_EQ(answerOn(*ask(Method::Signal, "id")), 42);
  EXPECT_EQ(runs.size(), 1);
}

TEST_F(DispatcherTest, RunsOtherRequestsEachTime) {
  for (const char* id : {"", "", "one", "two"}) ask(Method::Signal, id);
  EXPECT_EQ(runs.size(), 4);
}

TEST_F(DispatcherTest, SaysThatAnUnknownMethodIsNotSupported) {
  try {
    answerOn(*ask(Method{9999}, ""));
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.systemError(), ENOTSUP);
  }
}

}  // namespace
}  // namespace sandlot::guest

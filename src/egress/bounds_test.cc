#include <gtest/gtest.h>

#include "egress/journal.h"
#include "egress/name_book.h"
#include "egress/throttle.h"
#include "egress/wire_reader.h"

namespace sandlot::egress {
namespace {

using Names = std::vector<std::string>;

Address numbered(size_t number) { return Address::fromBytes("\1\1" + twoBytes(number)).value(); }

TEST(NameBook, ForgetsWhatWasNotLookedUpForLongest) {
  NameBook book;
  for (size_t number = 0; number < NameBook::kMaxEntries; ++number) book.add(numbered(number), "a");
  book.add(numbered(0), "a");
  book.add(numbered(0), "b");
  EXPECT_EQ(book.namesOf(numbered(0)), (Names{"a", "b"}));
  EXPECT_EQ(book.namesOf(numbered(1)), Names{});
  EXPECT_EQ(book.namesOf(numbered(2)), Names{"a"});
}

TEST(NameBook, KeepsTheLatestNamesOfAnAddress) {
  NameBook book;
  for (int number = 0; number < 1000; ++number) book.add(numbered(0), std::to_string(number));
  const Names names = book.namesOf(numbered(0));
  EXPECT_EQ(names.size(), NameBook::kMaxNamesPerAddress);
  EXPECT_EQ(names.back(), "999");
}

TEST(Journal, KeepsTheLatestEntriesAndCountsAll) {
  Journal journal;
  for (size_t count = 0; count < Journal::kMaxEntries + 5; ++count) {
    journal.add(std::make_shared<LogEntry>());
  }
  EXPECT_EQ(journal.entries(0, 1).at(0).sequence, 6);
  EXPECT_EQ(journal.entries(Journal::kMaxEntries, 99).size(), 5);
  EXPECT_EQ(journal.counters().tcpDenied, Journal::kMaxEntries + 5);
}

TEST(Throttle, DelaysByTheRateAndSavesUpNothingWhileIdle) {
  Throttle throttle(1000);
  const Deadline start = Deadline() + 1h;
  EXPECT_EQ(throttle.book(2000, start), start + 2s - Throttle::kBurst);
  EXPECT_EQ(throttle.book(1000, start), start + 3s - Throttle::kBurst);
  EXPECT_EQ(throttle.book(1000, start + 1h), start + 1h + 1s - Throttle::kBurst);
}

TEST(Throttle, DropsDatagramsBeyondTheRate) {
  Throttle throttle(1000);
  const Deadline start = Deadline() + 1h;
  EXPECT_TRUE(throttle.admits(1000, start));
  EXPECT_FALSE(throttle.admits(1, start));
  EXPECT_TRUE(throttle.admits(1, start + 1s));
}

}  // namespace
}  // namespace sandlot::egress

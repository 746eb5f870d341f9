#include <latch>
#include <thread>

#include "store/postgres/text.h"
#include "store/settings.h"
#include "store/tables.h"
#include "store/test_support.h"

namespace sandlot::store {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

using Transactions = OnEachDatabase;
INSTANTIATE_TEST_SUITE_P(On, Transactions, testing::Values("sqlite", "postgres"), nameOfKind);
using Postgres = OnEachDatabase;
INSTANTIATE_TEST_SUITE_P(On, Postgres, testing::Values("postgres"), nameOfKind);

std::vector<std::string> settingNames(Transaction& transaction) {
  std::vector<std::string> names;
  for (const Row& row : transaction.run("SELECT name FROM settings ORDER BY name")) {
    names.push_back(row[0].text());
  }
  return names;
}

void addSetting(Transaction& transaction, const std::string& name) {
  transaction.run("INSERT INTO settings VALUES ($1, '')", {name});
}

// It collides with every other of its kind, as a create under a quota does.
Task<> addNextNumber(Database& database) {
  co_await database.write([](Transaction& transaction) {
    addSetting(transaction, std::to_string(settingNames(transaction).size()));
  });
}

struct Ear {
  std::vector<std::string> heard;
  Signal changed;

  void listen(Database& database, const std::string& channel) {
    database.listen(channel, [this](const std::string& payload) {
      heard.push_back(payload);
      changed.notify();
    });
  }

  Task<> until(size_t count) {
    const Deadline deadline = after(60s);
    while (heard.size() < count && Deadline::clock::now() < deadline) {
      co_await changed.wait(deadline);
    }
  }
};

TEST_P(Transactions, AnExceptionUndoesTheWork) {
  const auto work = [](Transaction& transaction) {
    addSetting(transaction, "undone");
    throw Error(Code::Conflict, "no");
  };
  EXPECT_THAT([&] { write(work); }, failsWith(Code::Conflict));
  write([](Transaction& transaction) { addSetting(transaction, "kept"); });
  read([](Transaction& transaction) {
    EXPECT_THAT(settingNames(transaction), ElementsAre("kept"));
  });
}

TEST_P(Transactions, AFailedStatementUndoesTheWorkAndSpoilsNoLaterOne) {
  for (const bool thenThrows : {false, true}) {
    const auto work = [&](Transaction& transaction) {
      addSetting(transaction, "twice");
      addSetting(transaction, "twice");
      transaction.run("DELETE FROM settings WHERE name = $1", {"other"});
      if (thenThrows) throw Error(Code::Internal, "no");
    };
    EXPECT_THAT([&] { write(work); }, failsWith(Code::Internal));
  }
  write([](Transaction& transaction) {
    transaction.run("DELETE FROM settings WHERE name = $1", {"other"});
    EXPECT_THAT(settingNames(transaction), ElementsAre());
  });
}

TEST_P(Transactions, ValuesKeepTheirKinds) {
  read([](Transaction& transaction) {
    const Row row = transaction.run("SELECT $1, $2, $3, $1 + $4, 1 = 1, (SELECT SUM(2 * $4))",
                                    {INT64_MIN, "12", Value(), int64_t{21}})[0];
    EXPECT_EQ(row[0].number(), INT64_MIN);
    EXPECT_EQ(row[1].text(), "12");
    EXPECT_TRUE(row[2].isNull());
    EXPECT_EQ(row[3].number(), INT64_MIN + 21);
    EXPECT_EQ(row[4].number(), 1);
    EXPECT_EQ(row[5].number(), 42);
  });
}

TEST_P(Transactions, AnyBytesComeBackWhole) {
  std::string everyByte;
  for (int byte = 0; byte < 256; ++byte) everyByte += static_cast<char>(byte);
  const std::string texts[] = {
      "",     "a",    "a\0b"s,    "a\0c"s,        "\x01",         "\x01"s + "00", "\0"s,
      "\xFF", "\xC3", "\xC3\xA9", "\xED\xA0\x80", "\xEF\xBF\xBD", "'; --\\",      everyByte};
  const std::string large(3 << 20, '\xFE');
  write([&](Transaction& transaction) {
    for (const std::string& text : texts) EXPECT_EQ(settingOr(transaction, text, text), text);
    EXPECT_TRUE(settingOr(transaction, "large", large) == large);
    EXPECT_EQ(settingNames(transaction).size(), std::size(texts) + 1);
  });
}

TEST_P(Transactions, TextSortsByItsBytes) {
  const std::vector<std::string> sorted{"B",     "Z",   "_",  "a",  "a\0"s, "a\x01",
                                        "a\x02", "a-b", "a0", "ab", "z",    "\xC3\xA9"};
  write([&](Transaction& transaction) {
    for (auto name = sorted.rbegin(); name != sorted.rend(); ++name) addSetting(transaction, *name);
    EXPECT_EQ(settingNames(transaction), sorted);
    EXPECT_EQ(transaction.run("SELECT name FROM settings WHERE name < $1", {"a"}).size(), 3);
  });
}

TEST_P(Transactions, TakeThousandsOfStatementsOfHundredsOfForms) {
  write([](Transaction& transaction) {
    for (int number = 0; number < 3000; ++number) {
      transaction.run("INSERT INTO settings VALUES ($1, '" + std::to_string(number % 600) + "')",
                      {std::to_string(number)});
    }
  });
  read([](Transaction& transaction) { EXPECT_EQ(settingNames(transaction).size(), 3000); });
}

TEST_P(Transactions, OnlyWhatIsCommittedIsAnnounced) {
  Ear ear;
  ear.listen(*database_, "news");
  EXPECT_ANY_THROW(write([](Transaction& transaction) {
    transaction.announce("news", "undone");
    throw Error(Code::Conflict, "no");
  }));
  write([](Transaction& transaction) {
    transaction.announce("other", "not ours");
    transaction.announce("news", "first\nline");
    transaction.announce("news", "second");
  });
  runLoop(ear.until(2));
  EXPECT_THAT(ear.heard, ElementsAre("first\nline", "second"));
}

TEST_P(Transactions, TablesAreCopiedWhole) {
  const ScratchFolder scratch;
  std::vector<Table> tables;
  runLoop(openSqlite(scratch.path() / "db")->write([&](Transaction& transaction) {
    addSetting(transaction, "a\0b"s);
    tables = readAllTables(transaction);
  }));
  const auto placeOf = [&](const char* name) {
    return std::ranges::find(tables, name, &Table::name);
  };
  EXPECT_LT(placeOf("releases"), placeOf("template_releases"));
  write([&](Transaction& transaction) {
    insertTables(transaction, tables);
    EXPECT_THAT(settingNames(transaction), ElementsAre("a\0b"s));
  });
}

TEST_P(Transactions, ANewerSchemaIsRefused) {
  write([&](Transaction& transaction) {
    transaction.run(schema_ ? "UPDATE schema_version SET version = 9999"
                            : "PRAGMA user_version = 9999");
  });
  EXPECT_THAT([&] { open(); }, ThrowsMessage<Error>(HasSubstr("schema 9999")));
}

TEST_P(Postgres, SeveralProcessesMayMigrateAtOnce) {
  const postgres::ScratchSchema empty(std::getenv("SANDLOT_TEST_POSTGRES_URL"));
  std::latch ready(4);
  std::vector<std::jthread> threads;
  for (int count = 0; count < 4; ++count) {
    threads.emplace_back([&] {
      ready.arrive_and_wait();
      EXPECT_NO_THROW(openPostgres({.url = empty.url()}));
    });
  }
}

TEST_P(Postgres, WritesThatAllCollideAllSucceed) {
  const std::unique_ptr<Database> pools[] = {open(8), open(8), open(8)};
  std::vector<Task<>> writes;
  for (int count = 0; count < 60; ++count) writes.push_back(addNextNumber(*pools[count % 3]));
  runLoop(allOf(std::move(writes)));
  read([](Transaction& transaction) { EXPECT_EQ(settingNames(transaction).size(), 60); });
}

// Runs `second` to its end, in another process's transaction, between the two halves of `first`.
Task<> overlap(Database& one, Database& other, bool writes,
               std::function<void(Transaction&, const std::function<void()>&)> first,
               std::function<void(Transaction&)> second) {
  std::latch halfway(1);
  std::latch ended(1);
  const auto outer = [&](Transaction& transaction) {
    first(transaction, [&] {
      halfway.count_down();
      ended.wait();
    });
  };
  const auto inner =
      [&]() -> Task<> {  // NOLINT(*-avoid-capturing-lambda-coroutines): it is awaited.
    co_await offload([&] { halfway.wait(); });
    const auto failure =
        co_await attempt(other.write([&](Transaction& transaction) { second(transaction); }));
    EXPECT_FALSE(failure);
    ended.count_down();
  };
  std::vector<Task<>> both;
  both.push_back(writes ? one.write(outer) : one.read(outer));
  both.push_back(inner());
  co_await allOf(std::move(both));
}

TEST_P(Postgres, AReadSeesOneMoment) {
  const auto other = open();
  runLoop(overlap(
      *database_, *other, false,
      [](Transaction& transaction, const auto& letOtherRun) {
        EXPECT_THAT(settingNames(transaction), ElementsAre());
        letOtherRun();
        EXPECT_THAT(settingNames(transaction), ElementsAre());
      },
      [](Transaction& transaction) { addSetting(transaction, "later"); }));
  read([](Transaction& transaction) {
    EXPECT_THAT(settingNames(transaction), ElementsAre("later"));
  });
}

TEST_P(Postgres, LockedRowsAreSkipped) {
  write([](Transaction& transaction) {
    addSetting(transaction, "a");
    addSetting(transaction, "b");
  });
  const auto take = [](Transaction& transaction) {
    const std::string sql = "SELECT name FROM settings ORDER BY name LIMIT 1";
    return transaction.run(sql + std::string(transaction.skipLocked())).at(0)[0].text();
  };
  const auto other = open();
  runLoop(overlap(
      *database_, *other, true,
      [&](Transaction& transaction, const auto& letOtherRun) {
        EXPECT_EQ(take(transaction), "a");
        letOtherRun();
      },
      [&](Transaction& transaction) { EXPECT_EQ(take(transaction), "b"); }));
}

TEST_P(Postgres, AStalledProcessLosesItsLocksSlowly) {
  write([](Transaction& transaction) { addSetting(transaction, "a"); });
  const auto append = [](Transaction& transaction, const char* text) {
    return transaction.run("UPDATE settings SET value = value || $1 RETURNING value", {text});
  };
  const auto other = open();
  bool hasStalled = false;
  runLoop(overlap(
      *database_, *other, true,
      [&](Transaction& transaction, const auto& letOtherRun) {
        append(transaction, "stalled");
        if (!std::exchange(hasStalled, true)) letOtherRun();
        append(transaction, ".");
      },
      [&](Transaction& transaction) { append(transaction, "other "); }));
  write([&](Transaction& transaction) {
    EXPECT_EQ(append(transaction, "")[0][0].text(), "other stalled.");
  });
}

TEST_P(Postgres, BrokenConnectionsAreReplacedUnnoticedAndListenersHearOfTheGap) {
  const std::string name = folder_.path().filename();
  const auto victim = openPostgres({.url = schema_->url() + "&application_name=" + name});
  Ear ear;
  ear.listen(*victim, "news");
  runLoop(addNextNumber(*victim));
  write([&](Transaction& transaction) {
    const auto ended = transaction.run(
        "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE application_name = $1",
        {name});
    EXPECT_GE(ended.size(), 2);
  });
  runLoop(victim->write([](Transaction& transaction) { addSetting(transaction, "once"); }));
  runLoop(ear.until(1));
  write([](Transaction& transaction) { transaction.announce("news", "from afar"); });
  runLoop(ear.until(2));
  EXPECT_THAT(ear.heard, ElementsAre("", "from afar"));
  read([](Transaction& transaction) {
    EXPECT_THAT(settingNames(transaction), ElementsAre("0", "once"));
  });
}

TEST(PostgresUrl, AMalformedOneIsRefusedWithoutItsPassword) {
  for (const char* url : {"postgresql://me:hunter2@[::1/db", "postgresql://me:p@hunter2@host/db",
                          "postgresql://me:hunter2/x@host/db", "hunter2"}) {
    EXPECT_THAT([&] { openPostgres({.url = url}); },
                ThrowsMessage<Error>(AllOf(HasSubstr("malformed"), Not(HasSubstr("hunter2")))));
  }
}

TEST(PostgresText, KeepsItsStoredForm) {
  EXPECT_EQ(postgres::escapeText("caf\xC3\xA9"), "caf\xC3\xA9");
  EXPECT_EQ(postgres::escapeText("\0\x01\xFF"s), "\00100\00101\001ff");
}

}  // namespace
}  // namespace sandlot::store

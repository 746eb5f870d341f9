// The Database that PostgreSQL is behind: a pool of connections, and the retries.

#include <fmt/format.h>

#include <mutex>
#include <random>

#include "base/metrics.h"
#include "base/text.h"
#include "store/postgres.h"
#include "store/postgres/migrate.h"
#include "store/postgres/watcher.h"

namespace sandlot::store {
namespace postgres {
namespace {

constexpr Duration kRetryCollisionsFor = 30s;
// After this many collisions a transaction queues with the others that have had as many.
constexpr int kCollisionsBeforeQueuing = 2;

metrics::Counter failures("sandlot_database_failures_total",
                          "Transactions that failed because PostgreSQL was unavailable.");
metrics::Counter collisions("sandlot_database_retries_total",
                            "Transactions that were run again because they collided with another.");

Error unavailable(std::string_view what) {
  return Error(Code::ServiceUnavailable,
               fmt::format("{}; try again shortly, and if it lasts have the operator check "
                           "PostgreSQL",
                           what))
      .with("reason", "database_unavailable");
}

bool returnsNoRows(const std::string& sql) {
  return (sql.starts_with("INSERT") || sql.starts_with("UPDATE") || sql.starts_with("DELETE")) &&
         lowerCase(sql).find("returning") == std::string::npos;
}

void pauseAfter(int collisionCount) {
  thread_local std::minstd_rand random(std::random_device{}());
  const int64_t longest = int64_t{1000} << std::min(collisionCount, 6);
  std::this_thread::sleep_for(Duration(std::uniform_int_distribution<int64_t>(0, longest)(random)));
}

// One try at a transaction.
class Attempt final : public Transaction {
 public:
  explicit Attempt(Connection& connection) : connection_(connection) {}

  void read(const std::function<void(Transaction&)>& job) {
    connection_.queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    job(*this);
    if (hasUnanswered_) connection_.settle();
    connection_.post("COMMIT");
  }

  void write(const std::function<void(Transaction&)>& job, bool queues) {
    connection_.queue("BEGIN ISOLATION LEVEL SERIALIZABLE");
    // Unlike an advisory lock, this is granted before the snapshot is taken.
    if (queues) connection_.queue("LOCK TABLE schema_version IN EXCLUSIVE MODE");
    job(*this);
    // A connection must prove alive first, since what may have been committed cannot be repeated.
    if (!hasBeenAnswered_) connection_.settle();
    mayHaveCommitted_ = true;
    connection_.run("COMMIT");
  }

  bool mayHaveCommitted() const { return mayHaveCommitted_; }

  std::vector<Row> run(const std::string& sql, const Row& parameters) override {
    connection_.queue(sql, parameters);
    hasUnanswered_ = returnsNoRows(sql);
    if (hasUnanswered_) return {};
    hasBeenAnswered_ = true;
    return connection_.settle();
  }

  std::string_view skipLocked() const override { return " FOR UPDATE SKIP LOCKED"; }

  Time clock() override {
    return run("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint", {})[0][0].time();
  }

  void announce(std::string_view channel, std::string_view payload) override {
    queueAnnouncement(connection_, channel, payload);
    hasUnanswered_ = true;
  }

 private:
  Connection& connection_;
  bool hasUnanswered_ = false;
  bool hasBeenAnswered_ = false;
  bool mayHaveCommitted_ = false;
};

class Pool final : public Database {
 public:
  Pool(Address address, size_t connections)
      : address_(std::move(address)), watcher_(address_, audience_), threads_(connections) {}

  void listen(std::string channel, Listener listener) override {
    audience_.add(std::move(channel), std::move(listener));
  }

 private:
  using Lent = std::unique_ptr<Connection>;

  Task<> execute(const Job& job, std::optional<Durability> durability, Need) override {
    try {
      refuseIfSilent();
      co_await threads_.run([&] { runOnAnyConnection(job, durability.has_value()); });
    } catch (const Error& error) {
      if (error.detail("reason") == "database_unavailable") failures.add();
      throw;
    }
  }

  void refuseIfSilent() const {
    if (watcher_.serverIsSilent()) throw unavailable("the database does not answer");
  }

  // A connection that has lain idle may have died unnoticed, so its failure proves nothing.
  void runOnAnyConnection(const Job& job, bool writes) {
    for (Lent connection = takeIdle();; connection.reset()) {
      refuseIfSilent();
      const bool isFresh = !connection;
      bool mayHaveCommitted = false;
      try {
        if (isFresh) connection = std::make_unique<Connection>(address_);
        const std::exception_ptr failure = runOn(*connection, job, writes, mayHaveCommitted);
        putBack(std::move(connection));
        if (failure) std::rethrow_exception(failure);
        return;
      } catch (const Unreachable& failure) {
        dropIdle();
        if (isFresh || failure.isSilent) watcher_.reportOutage(failure);
        if (mayHaveCommitted) throw unavailable("the database did not confirm the change");
        if (isFresh) throw unavailable("the database cannot be reached");
      }
    }
  }

  // Throws Unreachable, and returns any failure that leaves the connection sound.
  static std::exception_ptr runOn(Connection& connection, const Job& job, bool writes,
                                  bool& mayHaveCommitted) {
    const Deadline giveUp = after(kRetryCollisionsFor);
    for (int collided = 0; Deadline::clock::now() < giveUp; pauseAfter(++collided)) {
      Attempt attempt(connection);
      try {
        writes ? attempt.write(job, collided >= kCollisionsBeforeQueuing) : attempt.read(job);
        return nullptr;
      } catch (const Unreachable&) {
        mayHaveCommitted = attempt.mayHaveCommitted();
        throw;
      } catch (const Collision&) {
        collisions.add();
        connection.rollBack();
      } catch (...) {
        connection.rollBack();
        return std::current_exception();
      }
    }
    return std::make_exception_ptr(unavailable("the database is too busy to record the change"));
  }

  Lent takeIdle() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return nullptr;
    Lent connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  void putBack(Lent connection) {
    const std::lock_guard lock(mutex_);
    if (!connection->isWornOut()) idle_.push_back(std::move(connection));
  }

  void dropIdle() {
    const std::lock_guard lock(mutex_);
    idle_.clear();
  }

  const Address address_;
  Audience audience_;
  Watcher watcher_;
  std::mutex mutex_;
  std::vector<Lent> idle_;
  Workers threads_;
};

std::unique_ptr<Database> openPool(const Address& address, size_t connections) {
  Connection connection(address);
  migrate(connection);
  return std::make_unique<Pool>(address, connections);
}

}  // namespace
}  // namespace postgres

std::unique_ptr<Database> openPostgres(const PostgresOptions& options) {
  const postgres::Address address(options);
  for (bool wasUp = false;; wasUp = true) {
    try {
      return postgres::openPool(address, options.connections);
    } catch (const postgres::Unreachable& failure) {
      if (failure.isSilent || address.ping() != PQPING_OK) {
        throw Error(
            Code::ServiceUnavailable,
            fmt::format("PostgreSQL cannot be reached; start it, or correct postgres.url: {}",
                        failure.what()));
      }
      // The first time, it may have come up just now.
      if (!wasUp) continue;
      throw Error(Code::FailedPrecondition,
                  fmt::format("PostgreSQL refuses the connection; check postgres.url and "
                              "postgres.password_file: {}",
                              failure.what()));
    }
  }
}

}  // namespace sandlot::store

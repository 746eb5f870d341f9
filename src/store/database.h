#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/async.h"
#include "base/files.h"

namespace sandlot::store {

// A parameter or a column. Times are stored as microseconds.
class Value {
 public:
  Value() = default;
  Value(int64_t number) : content_(number) {}
  Value(std::string text) : content_(std::move(text)) {}
  Value(std::string_view text) : content_(std::string(text)) {}
  Value(const char* text) : content_(std::string(text)) {}
  Value(Time time) : content_(toMicroseconds(time)) {}
  template <typename Inner>
  Value(const std::optional<Inner>& value) : Value(value ? Value(*value) : Value()) {}

  bool isNull() const { return content_.index() == 0; }
  bool isNumber() const { return content_.index() == 1; }
  int64_t number() const { return std::get<int64_t>(content_); }
  const std::string& text() const { return std::get<std::string>(content_); }
  Time time() const { return fromMicroseconds(number()); }
  std::optional<std::string> optionalText() const {
    return isNull() ? std::nullopt : std::optional(text());
  }
  std::optional<Time> optionalTime() const {
    return isNull() ? std::nullopt : std::optional(time());
  }

 private:
  std::variant<std::monostate, int64_t, std::string> content_;
};

using Row = std::vector<Value>;

// Runs SQL, off the event loop. Keep to what both SQLite and PostgreSQL accept; parameters are
// $1, $2 and so on. A statement without rows may report its failure only at a later one.
class Transaction {
 public:
  virtual ~Transaction() = default;
  virtual std::vector<Row> run(const std::string& sql, const Row& parameters = {}) = 0;
  // The end of a SELECT that locks its rows, and leaves out those that others have locked.
  virtual std::string_view skipLocked() const { return ""; }
  // The time by the database's clock, which all processes of a fleet share.
  virtual Time clock() { return now(); }
  // For Database::listen, in every process, once the transaction has been committed.
  virtual void announce(std::string_view channel, std::string_view payload) = 0;
};

// Once the disk is full, the room that is left goes to essential writes: those that end an
// operation, or lead to space being freed.
enum class Need { Ordinary, Essential };

// Each kind of record has plain functions over a Transaction, which callers combine:
//
//   co_await database.write([&](Transaction& transaction) { saveSandbox(transaction, record); });
//
// The work runs on another thread, so it may touch only its caller's own variables. An exception
// undoes it. Transactions are serializable, so the work may be run again from its start and must
// not add to what an earlier try left in those variables. With one connection they run in the order
// in which they are awaited. A database that cannot be reached is Code::ServiceUnavailable,
// and a write that fails so may have been committed all the same.
class Database {
 public:
  virtual ~Database() = default;

  // It is called from the loop with each payload, and with an empty one if some may have been
  // missed, as after an outage. It stays for as long as the database does.
  using Listener = std::function<void(const std::string& payload)>;
  virtual void listen(std::string channel, Listener listener) = 0;

  template <typename Work>
  auto read(Work work) {
    return transact(work, std::nullopt, Need::Ordinary);
  }

  template <typename Work>
  auto write(Work work, Durability durability = Durability::PowerCut, Need need = Need::Ordinary) {
    return transact(work, durability, need);
  }

 protected:
  using Job = std::function<void(Transaction&)>;
  // No durability means that it only reads.
  virtual Task<> execute(const Job& job, std::optional<Durability> durability, Need need) = 0;

 private:
  template <typename Work, typename Result = std::invoke_result_t<Work, Transaction&>>
  Task<Result> transact(Work work, std::optional<Durability> durability, Need need) {
    static_assert(std::is_trivially_destructible_v<Work>, "capture by reference");
    if constexpr (std::is_void_v<Result>) {
      const Job job = work;
      co_await execute(job, durability, need);
    } else {
      std::optional<Result> result;
      const Job job = [&](Transaction& transaction) { result.emplace(work(transaction)); };
      co_await execute(job, durability, need);
      co_return std::move(*result);
    }
  }
};

// Opens or makes the file and applies store/migrations. A newer schema is refused, untouched.
// It blocks.
std::unique_ptr<Database> openSqlite(const fs::path& path);

}  // namespace sandlot::store

#include <fmt/format.h>
#include <sqlite3.h>

#include <unordered_map>

#include "base/defer.h"
#include "store/audience.h"
#include "store/database.h"
#include "store/schema.h"

namespace sandlot::store {
namespace {

// Set aside for the log, so that deletes can still be recorded once the disk is full.
constexpr off_t kLogReserve = 16 << 20;
// A log of this many pages is moved into the database. If that fails, the rest of the reserve is
// kept for essential writes.
constexpr int kCheckpointPages = 1000;

Error diskIsFull() {
  return {Code::CapacityUnavailable,
          "the server's disk is full; delete sandboxes or free some space"};
}

class Sqlite final : public Database, private Transaction {
 public:
  explicit Sqlite(const fs::path& path) {
    // SQLite would let others read a new file, and it holds sandboxes' environments.
    openFile(path, O_RDONLY | O_CREAT);
    sqlite3* opened = nullptr;
    const int result = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
    connection_.reset(opened);
    check(result);
    sqlite3_busy_timeout(opened, 5000);
    const auto version = static_cast<size_t>(run("PRAGMA user_version").at(0).at(0).number());
    refuseNewerSchema(path.string(), version);
    script("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON");
    sqlite3_wal_hook(opened, afterCommit, this);
    inTransaction(Durability::PowerCut, Need::Essential, [&](Transaction&) { migrate(version); });
    const Fd log = openFile(path.string() + "-wal", O_WRONLY);
    fallocate(log.get(), FALLOC_FL_KEEP_SIZE, 0, kLogReserve);
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  Task<> execute(const Job& job, std::optional<Durability> durability, Need need) override {
    co_await thread_.run([&] { inTransaction(durability, need, job); });
  }

  std::vector<Row> run(const std::string& sql, const Row& parameters = {}) override {
    sqlite3_stmt* statement = prepared(sql);
    const Defer reset([&] {
      sqlite3_reset(statement);
      sqlite3_clear_bindings(statement);
    });
    for (size_t index = 0; index < parameters.size(); ++index) {
      // To SQLite "$2" is a name, not a position.
      const std::string name = fmt::format("${}", index + 1);
      bind(statement, sqlite3_bind_parameter_index(statement, name.c_str()), parameters[index]);
    }
    std::vector<Row> rows;
    int result = 0;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW) rows.push_back(readRow(statement));
    if (result != SQLITE_DONE) check(result);
    return rows;
  }

  void announce(std::string_view channel, std::string_view payload) override {
    announced_.emplace_back(channel, payload);
  }

  void listen(std::string channel, Listener listener) override {
    audience_.add(std::move(channel), std::move(listener));
  }

  void inTransaction(std::optional<Durability> durability, Need need, const Job& job) {
    if (durability && logIsStuck_) checkpoint();
    if (durability && durability != durability_) {
      script(durability == Durability::PowerCut ? "PRAGMA synchronous = FULL"
                                                : "PRAGMA synchronous = NORMAL");
      durability_ = durability;
    }
    run(durability ? "BEGIN IMMEDIATE" : "BEGIN");
    Defer undo([&] { sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr); });
    const auto changesBefore = sqlite3_total_changes64(connection_.get());
    announced_.clear();
    job(*this);
    if (logIsStuck_ && need == Need::Ordinary &&
        sqlite3_total_changes64(connection_.get()) != changesBefore) {
      throw diskIsFull();
    }
    run("COMMIT");
    undo.dismiss();
    for (const auto& [channel, payload] : announced_) audience_.tell(channel, payload);
  }

  static int afterCommit(void* self, sqlite3*, const char*, int pages) {
    if (pages >= kCheckpointPages) static_cast<Sqlite*>(self)->checkpoint();
    return SQLITE_OK;
  }

  void checkpoint() {
    const int result = sqlite3_wal_checkpoint(connection_.get(), nullptr);
    logIsStuck_ = result == SQLITE_FULL || result == SQLITE_IOERR;
  }

  void migrate(size_t applied) {
    for (; applied < migrations().size(); ++applied) {
      script(migrations()[applied]);
      script(fmt::format("PRAGMA user_version = {}", applied + 1).c_str());
    }
  }

  sqlite3_stmt* prepared(const std::string& sql) {
    if (const auto known = statements_.find(sql); known != statements_.end()) {
      return known->second.get();
    }
    // Filters make many distinct statements.
    if (statements_.size() >= 256) statements_.clear();
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
    statements_.emplace(sql, Statement(statement, sqlite3_finalize));
    return statement;
  }

  void bind(sqlite3_stmt* statement, int position, const Value& value) const {
    if (value.isNull() || position == 0) return;
    check(value.isNumber() ? sqlite3_bind_int64(statement, position, value.number())
                           : sqlite3_bind_text64(statement, position, value.text().data(),
                                                 value.text().size(), SQLITE_STATIC, SQLITE_UTF8));
  }

  static Row readRow(sqlite3_stmt* statement) {
    Row row(sqlite3_column_count(statement));
    for (int column = 0; column < static_cast<int>(row.size()); ++column) {
      const int type = sqlite3_column_type(statement, column);
      if (type == SQLITE_INTEGER) {
        row[column] = static_cast<int64_t>(sqlite3_column_int64(statement, column));
      } else if (type != SQLITE_NULL) {
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
        row[column] = std::string(text, sqlite3_column_bytes(statement, column));
      }
    }
    return row;
  }

  void script(const char* sql) const {
    check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
  }

  void check(int result) const {
    if (result == SQLITE_OK) return;
    // A sync that finds no room is reported like any other that fails.
    if (result == SQLITE_FULL || (result == SQLITE_IOERR && errno == ENOSPC)) throw diskIsFull();
    throw Error(Code::Internal,
                fmt::format("the database failed: {}", sqlite3_errmsg(connection_.get())));
  }

  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection_{nullptr, sqlite3_close};
  std::unordered_map<std::string, Statement> statements_;
  std::optional<Durability> durability_;
  bool logIsStuck_ = false;
  std::vector<std::pair<std::string, std::string>> announced_;
  Audience audience_;
  Workers thread_{1};
};

}  // namespace

std::unique_ptr<Database> openSqlite(const fs::path& path) {
  return std::make_unique<Sqlite>(path);
}

}  // namespace sandlot::store

#include "store/postgres/connection.h"

#include <fmt/format.h>
#include <poll.h>

#include "base/text.h"
#include "store/postgres/text.h"

namespace sandlot::store::postgres {
namespace {

// After a silence this long, a second connection finds out whether the server is busy or gone.
constexpr int kSilenceMilliseconds = 2000;
// Longer than statement_timeout, so only a connection that leads nowhere reaches it.
constexpr Duration kLongestSilence = 70s;
constexpr size_t kMostQueued = 512;

constexpr std::pair<const char*, const char*> kSessionSettings[] = {
    // A process that is cut off must hold neither locks nor a place for long.
    {"idle_in_transaction_session_timeout", "10s"},
    {"tcp_keepalives_idle", "15"},
    {"tcp_keepalives_interval", "5"},
    {"tcp_keepalives_count", "3"},
    {"lock_timeout", "20s"},
    {"statement_timeout", "60s"},
    // A plan made while a table is small outlives that, and a serializable scan of a whole table
    // collides with every write to it.
    {"enable_seqscan", "off"},
    {"jit", "off"},
    {"max_parallel_workers_per_gather", "0"},
};

enum Type : Oid {
  Inferred = 0,
  Boolean = 16,
  BigInt = 20,
  SmallInt = 21,
  Integer = 23,
  Text = 25,
  Numeric = 1700,
};

// Stating them spares the server from guessing, which it cannot in "$1 + $2" or "SELECT $1".
Oid typeOf(const Value& value) {
  return value.isNull() ? Inferred : value.isNumber() ? BigInt : Text;
}

Value valueAt(const PGresult* result, int row, int column) {
  if (PQgetisnull(result, row, column) != 0) return {};
  const std::string_view text(PQgetvalue(result, row, column), PQgetlength(result, row, column));
  switch (PQftype(result, column)) {
    case Boolean: return int64_t{text == "t"};
    case BigInt:
    case SmallInt:
    case Integer:
    case Numeric:
      if (const auto number = parseNumber<int64_t>(text)) return *number;
      return text;
    default: return unescapeText(text);
  }
}

std::vector<Row> rowsOf(const PGresult* result) {
  std::vector<Row> rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    rows[row].reserve(PQnfields(result));
    for (int column = 0; column < PQnfields(result); ++column) {
      rows[row].push_back(valueAt(result, row, column));
    }
  }
  return rows;
}

std::string_view errorField(const PGresult* result, int field) {
  const char* text = PQresultErrorField(result, field);
  return text != nullptr ? text : "";
}

// libpq's own errors have no severity or a fatal one, as have those with which the server hangs up.
bool endsSession(const PGresult* result) {
  return errorField(result, PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR";
}

// It leaves out the error's details, which quote the row.
[[noreturn]] void throwFailure(const PGresult* result) {
  const std::string_view state = errorField(result, PG_DIAG_SQLSTATE);
  const std::string message(errorField(result, PG_DIAG_MESSAGE_PRIMARY));
  if (state == "40001" || state == "40P01") throw Collision(message);
  // The server has become a standby.
  if (state == "25006") throw Unreachable(message);
  if (state == "53100") {
    throw Error(Code::CapacityUnavailable,
                "the database's disk is full; give PostgreSQL more room");
  }
  if (state == "54000") {
    throw Error(Code::InvalidRequest,
                "a name or key in the request is too long for the database; use a shorter one");
  }
  if (state.starts_with("53") || state == "55P03" || state == "57014") {
    throw Error(Code::ServiceUnavailable,
                fmt::format("the database is overloaded ({}); try again shortly", message));
  }
  throw Error(Code::Internal, "the database failed: " + message);
}

}  // namespace

Connection::Connection(const Address& address) : address_(address), handle_(address.connect()) {
  PQsetNoticeProcessor(handle_.get(), [](void*, const char*) {}, nullptr);
  require(PQsetnonblocking(handle_.get(), 1) == 0);
  require(PQenterPipelineMode(handle_.get()));
  for (const auto& [name, value] : kSessionSettings) {
    queue("SELECT set_config($1, $2, false)", {name, value});
  }
  run("SELECT set_config('synchronous_commit', 'on', false) "
      "WHERE current_setting('synchronous_commit') = 'off'");
}

void Connection::liftTimeLimits() {
  queue("SET statement_timeout = 0");
  run("SET lock_timeout = 0");
  isPatient_ = true;
}

const std::string& Connection::prepare(const std::string& sql, const Row& parameters) {
  std::vector<Oid> types;
  for (const Value& value : parameters) types.push_back(typeOf(value));
  const auto [entry, isNew] =
      prepared_.try_emplace(fmt::format("{};{}", fmt::join(types, ","), sql));
  if (isNew) {
    entry->second = fmt::format("s{}", ++statementsNamed_);
    require(PQsendPrepare(handle_.get(), entry->second.c_str(), sql.c_str(),
                          static_cast<int>(types.size()), types.data()));
    expected_.push_back({.preparedKey = entry->first});
  }
  return entry->second;
}

void Connection::queue(const std::string& sql, const Row& parameters) {
  if (expected_.size() >= kMostQueued) settle();
  std::vector<std::string> texts(parameters.size());
  std::vector<const char*> values(parameters.size());
  for (size_t index = 0; index < parameters.size(); ++index) {
    const Value& value = parameters[index];
    if (value.isNull()) continue;
    texts[index] = value.isNumber() ? std::to_string(value.number()) : escapeText(value.text());
    values[index] = texts[index].c_str();
  }
  const std::string& name = prepare(sql, parameters);
  require(PQsendQueryPrepared(handle_.get(), name.c_str(), static_cast<int>(values.size()),
                              values.data(), nullptr, nullptr, 0));
  expected_.emplace_back();
}

std::vector<Row> Connection::run(const std::string& sql, const Row& parameters) {
  queue(sql, parameters);
  return settle();
}

void Connection::post(const std::string& sql) {
  queue(sql);
  send();
}

void Connection::rollBack() {
  if (expected_.empty() && PQtransactionStatus(handle_.get()) == PQTRANS_IDLE) return;
  // A statement that is still queued may fail, and the server then skips what came with it.
  for (const bool isLastTry : {false, true}) {
    try {
      run("ROLLBACK");
      return;
    } catch (const Unreachable&) {
      throw;
    } catch (const std::exception& error) {
      if (isLastTry) throw Unreachable(error.what());
    }
  }
}

std::vector<Row> Connection::settle() {
  send();
  Result last(nullptr, PQclear);
  Result failure(nullptr, PQclear);
  for (; !expected_.empty(); expected_.pop_front()) {
    Result result = nextResult();
    require(result != nullptr);
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_FATAL_ERROR && endsSession(result.get())) {
      throw Unreachable(PQresultErrorMessage(result.get()));
    }
    if (expected_.front().isSync) {
      require(status == PGRES_PIPELINE_SYNC);
      continue;
    }
    require(nextResult() == nullptr);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
      last = std::move(result);
      continue;
    }
    prepared_.erase(expected_.front().preparedKey);
    if (!failure) failure = std::move(result);
  }
  if (failure) throwFailure(failure.get());
  return rowsOf(last.get());
}

std::vector<std::string> Connection::notifications() {
  require(PQconsumeInput(handle_.get()));
  std::vector<std::string> payloads;
  while (PGnotify* notification = PQnotifies(handle_.get())) {
    payloads.push_back(unescapeText(notification->extra));
    PQfreemem(notification);
  }
  return payloads;
}

void Connection::send() {
  require(PQpipelineSync(handle_.get()));
  expected_.push_back({.isSync = true});
  for (int unsent = 0; (unsent = PQflush(handle_.get())) != 0;) {
    require(unsent > 0);
    awaitSocket(POLLIN | POLLOUT);
  }
}

Connection::Result Connection::nextResult() {
  while (PQisBusy(handle_.get()) != 0) awaitSocket(POLLIN);
  return {PQgetResult(handle_.get()), PQclear};
}

// TCP's time-outs are not enough: a proxy, or the kernel of a frozen server, still acknowledges.
void Connection::awaitSocket(short events) {
  const Deadline giveUp = isPatient_ ? kNever : after(kLongestSilence);
  pollfd watched{socket(), events, 0};
  require(watched.fd >= 0);
  while (poll(&watched, 1, kSilenceMilliseconds) == 0) {
    const bool isAlive = Deadline::clock::now() < giveUp && address_.ping() != PQPING_NO_RESPONSE;
    if (!isAlive && poll(&watched, 1, 0) == 0) throw Unreachable("it does not answer", true);
  }
  require(PQconsumeInput(handle_.get()));
}

void Connection::require(int succeeded) const {
  if (succeeded == 0) throw Unreachable(PQerrorMessage(handle_.get()));
}

}  // namespace sandlot::store::postgres

#pragma once

#include <deque>
#include <unordered_map>

#include "store/postgres/address.h"

namespace sandlot::store::postgres {

// The transaction lost to another, and may win if it is run again.
struct Collision : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// One session. Statements are prepared once, and travel together until an answer is needed. Its
// methods block, and throw Unreachable, Collision or Error. After the first it is of no more use.
class Connection {
 public:
  explicit Connection(const Address& address);

  // If it fails, the next run() or settle() throws.
  void queue(const std::string& sql, const Row& parameters = {});
  std::vector<Row> run(const std::string& sql, const Row& parameters = {});
  // Waits for all that is queued, and returns the rows of the last statement.
  std::vector<Row> settle();
  // Sends a statement that cannot fail, and does not wait for it.
  void post(const std::string& sql);
  // Ends any transaction. It throws only Unreachable.
  void rollBack();

  // The payloads of the notifications that have come. It does not wait.
  std::vector<std::string> notifications();
  int socket() const { return PQsocket(handle_.get()); }

  // Lets the statements of a migration take as long as they need.
  void liftTimeLimits();
  // Filters make many distinct statements, and the server keeps each until the session ends.
  bool isWornOut() const { return prepared_.size() > 512; }

 private:
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;
  struct Expected {
    bool isSync = false;
    std::string preparedKey;  // Set if it is the answer to a Parse.
  };

  const std::string& prepare(const std::string& sql, const Row& parameters);
  void send();
  Result nextResult();
  void awaitSocket(short events);
  void require(int succeeded) const;

  const Address& address_;
  Handle handle_;
  std::unordered_map<std::string, std::string> prepared_;  // Names, by SQL and parameters' types.
  uint64_t statementsNamed_ = 0;
  std::deque<Expected> expected_;
  bool isPatient_ = false;
};

}  // namespace sandlot::store::postgres

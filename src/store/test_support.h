#pragma once

#include <gmock/gmock.h>

#include <cstdlib>

#include "base/scratch_folder.h"
#include "store/postgres.h"
#include "store/postgres/scratch_schema.h"
#include "store/sandboxes.h"
#include "store/tenants.h"

namespace sandlot::store {

// Each of its tests gets an empty database, once of each kind.
class OnEachDatabase : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "postgres") {
      const char* url = std::getenv("SANDLOT_TEST_POSTGRES_URL");
      if (url == nullptr) {
        GTEST_SKIP() << "SANDLOT_TEST_POSTGRES_URL names no server; `./dev test cluster` sets it";
      }
      schema_.emplace(url);
    }
    database_ = open();
  }

  // The same records, as another process would have them.
  std::unique_ptr<Database> open(size_t connections = 1) const {
    if (!schema_) return openSqlite(folder_.path() / "db");
    return openPostgres({.url = schema_->url(), .connections = connections});
  }

  void write(const std::function<void(Transaction&)>& work) {
    runLoop(database_->write([&](Transaction& transaction) { work(transaction); }));
  }

  void read(const std::function<void(Transaction&)>& work) {
    runLoop(database_->read([&](Transaction& transaction) { work(transaction); }));
  }

  ScratchFolder folder_;
  std::optional<postgres::ScratchSchema> schema_;
  std::unique_ptr<Database> database_;
};

inline std::string nameOfKind(const testing::TestParamInfo<std::string>& kind) {
  return kind.param;
}

inline auto failsWith(Code code) {
  return testing::Throws<Error>(testing::Property(&Error::code, code));
}

using Ids = std::vector<std::string>;

inline constexpr const char* kOrg = "org_1";

inline Time at(int seconds) { return Time(std::chrono::seconds(seconds)); }

template <typename Record>
Ids idsOf(const std::vector<Record>& records) {
  Ids ids;
  for (const Record& record : records) ids.push_back(record.id);
  return ids;
}

inline Sandbox sandboxWith(const std::string& id) {
  return {.id = id, .organizationId = kOrg, .state = State::Running, .templateName = "base"};
}

// There is an organization, with the sandbox "sbx_a".
class Records : public OnEachDatabase {
 protected:
  void check(const std::function<void(Transaction&)>& work) {
    write([&](Transaction& transaction) {
      saveOrganization(transaction, {.id = kOrg, .name = "first", .managing = true});
      saveSandbox(transaction, sandboxWith("sbx_a"));
      work(transaction);
    });
  }
};

}  // namespace sandlot::store

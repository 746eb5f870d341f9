#pragma once

#include <string>

namespace sandlot::store::postgres {

// A new schema in an existing database, dropped with all that it holds when this object goes. Both
// steps block.
class ScratchSchema {
 public:
  explicit ScratchSchema(std::string databaseUrl);
  ScratchSchema(const ScratchSchema&) = delete;
  ScratchSchema& operator=(const ScratchSchema&) = delete;
  ~ScratchSchema();

  // For openPostgres(), which will see this schema alone.
  std::string url() const;

 private:
  void run(const std::string& sql) const;

  std::string databaseUrl_;
  std::string name_;
};

}  // namespace sandlot::store::postgres

#pragma once

#include "api/call.h"
#include "link/host/files.h"

namespace sandlot::api::native {

// How far the requests with one Idempotency-Key have got.
struct Progress {
  size_t done = 0;     // Steps that have succeeded.
  size_t offered = 0;  // Bytes given to `writer`.
  // A write whose fate is unknown. Only this writer can finish it without repeating any of it.
  std::unique_ptr<link::FileWriter> writer;
};

// The turn of one request among those with its key. They share their progress, which is kept until
// 60 s after the last one that had work to do.
class Attempt {
 public:
  // Waits for earlier requests with the key. It claims the key, as claimKey() does.
  static Task<std::unique_ptr<Attempt>> begin(const Call& call, const json::object& parsed);

  struct Record;
  Attempt(std::shared_ptr<Record> record, Mutex::Lock turn);
  ~Attempt();

  // The progress, for a request that is going to add to it.
  Progress& resume();
  size_t done() const;

 private:
  std::shared_ptr<Record> record_;
  Mutex::Lock turn_;
  bool resumed_ = false;
};

}  // namespace sandlot::api::native

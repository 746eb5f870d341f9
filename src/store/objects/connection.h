#pragma once

#include "store/objects/bucket.h"
#include "store/objects/format.h"
#include "store/objects/signing.h"

namespace sandlot::store {

struct S3Response {
  long status = 0;
  std::string etag;
  std::string body;
};

// Sends one request after another to a bucket. Everything here blocks.
class S3Connection {
 public:
  explicit S3Connection(const Bucket& bucket);

  // For the key, or with none for the bucket.
  S3Request request(std::string method, std::string_view key) const;
  // Tries again, for some seconds, while the store fails or cannot be reached. Any answer but a
  // success throws. With a sink, the body goes there, and a new try goes on from where it was cut.
  S3Response send(const S3Request& request, const ByteSink& sink = nullptr);
  // One short try, for cleaning up. False if another might do better.
  bool sendQuickly(const S3Request& request);

 private:
  struct Transfer;
  void perform(S3Request request, Transfer& transfer);
  std::optional<Error> failureOf(const S3Request& request, const Transfer& transfer) const;

  const Bucket& bucket_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace sandlot::store

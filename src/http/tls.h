#pragma once

#include "base/stream.h"
#include "http/server.h"

struct ssl_ctx_st;

namespace sandlot::http {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

class TlsAcceptor {
 public:
  explicit TlsAcceptor(TlsFiles files) : files_(std::move(files)) {}

  // Loads the files if they have changed. Only the first load throws; later failures are logged.
  Task<> refresh();
  Task<std::shared_ptr<Stream>> accept(std::shared_ptr<Stream> stream);

 private:
  TlsFiles files_;
  Mutex refreshing_;
  std::string version_;
  TlsContext context_;
};

// Trusts the certificates in that file, or the system's if it is empty. It blocks.
TlsContext clientContext(const fs::path& trusted);
// Checks that the server's certificate is for that host.
Task<std::shared_ptr<Stream>> connectTls(std::shared_ptr<Stream> stream, TlsContext context,
                                         std::string host);

}  // namespace sandlot::http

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

// It has no certificate yet.
TlsContext blankServerContext();
Task<std::shared_ptr<Stream>> acceptTls(std::shared_ptr<Stream> stream, TlsContext context);
// Stream::finish() for a TLS stream, which returns once the stream beneath has been finished too.
Task<> finishTls(std::shared_ptr<Stream> secured);

// Whether the first certificate in the file is for that name or address. It blocks.
bool certificateCovers(const fs::path& certificate, const std::string& host);

// Trusts the certificates in that file, or the system's if it is empty. It blocks.
TlsContext clientContext(const fs::path& trusted);
// Trusts the certificates in this PEM text too. Code::InvalidRequest if it holds none.
void addTrust(const TlsContext& context, std::string_view pem);
// Trusts the certificates in this PEM text alone.
TlsContext clientContextTrusting(std::string_view pem);
// Takes any certificate.
TlsContext unverifyingClientContext();
// Checks that the server's certificate is for that host, if the context checks at all.
Task<std::shared_ptr<Stream>> connectTls(std::shared_ptr<Stream> stream, TlsContext context,
                                         std::string host);

}  // namespace sandlot::http

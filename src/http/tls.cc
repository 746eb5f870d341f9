#include "http/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include "base/log.h"

namespace sandlot::http {
namespace {

constexpr size_t kRecordBytes = 16 * 1024;

// Empties this thread's queue of OpenSSL errors, and describes the first.
std::string takeReason() {
  const unsigned long first = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(first)) return std::generic_category().message(ERR_GET_REASON(first));
  const char* reason = ERR_reason_error_string(first);
  return reason != nullptr ? reason : "the connection ended";
}

void require(bool succeeded, const std::string& action) {
  if (!succeeded) throw Error(Code::InvalidRequest, "cannot " + action + ": " + takeReason());
}

TlsContext newContext(const SSL_METHOD* method) {
  TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  require(context != nullptr, "set up TLS");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  return context;
}

TlsContext serverContext(const TlsFiles& files) {
  TlsContext context = newContext(TLS_server_method());
  // Or OpenSSL would ask the terminal for an encrypted key's password.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  require(SSL_CTX_use_certificate_chain_file(context.get(), files.certificate.c_str()) == 1,
          "use the TLS certificate " + files.certificate.string());
  require(SSL_CTX_use_PrivateKey_file(context.get(), files.key.c_str(), SSL_FILETYPE_PEM) == 1 &&
              SSL_CTX_check_private_key(context.get()) == 1,
          "use the TLS key " + files.key.string());
  return context;
}

std::string versionOf(const fs::path& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  return fmt::format("{}:{}:{}.{};", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

// OpenSSL works on two memory buffers, which this carries to and from the stream beneath.
class TlsStream final : public Stream, public std::enable_shared_from_this<TlsStream> {
 public:
  TlsStream(std::shared_ptr<Stream> stream, const TlsContext& context)
      : stream_(std::move(stream)), session_(SSL_new(context.get()), SSL_free) {
    require(session_ != nullptr, "set up TLS");
    SSL_set_bio(session(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  }

  SSL* session() const { return session_.get(); }

  Task<> handshake() {
    while (true) {
      ERR_clear_error();
      const int state = SSL_get_error(session(), SSL_do_handshake(session()));
      const std::string reason = failureReason();
      co_await flush();
      if (state == SSL_ERROR_NONE) co_return;
      bool more = state == SSL_ERROR_WANT_READ;
      if (more) more = co_await receive();
      if (!more) throw Error(Code::ServiceUnavailable, "the TLS handshake failed: " + reason);
    }
  }

  Task<size_t> read(std::span<char> buffer) override {
    while (true) {
      size_t count = 0;
      ERR_clear_error();
      const int result = SSL_read_ex(session(), buffer.data(), buffer.size(), &count);
      const int state = SSL_get_error(session(), result);
      if (state == SSL_ERROR_NONE || state == SSL_ERROR_ZERO_RETURN) co_return count;
      require(state == SSL_ERROR_WANT_READ, "read over TLS");
      co_await flush();
      const bool more = co_await receive();
      // Many peers close without an alert. HTTP's own framing shows what was cut off.
      if (!more) co_return 0;
    }
  }

  Task<> write(std::string_view bytes) override {
    while (!bytes.empty()) {
      size_t count = 0;
      ERR_clear_error();
      require(SSL_write_ex(session(), bytes.data(), std::min(bytes.size(), 4 * kRecordBytes),
                           &count) == 1,
              "write over TLS");
      bytes.remove_prefix(count);
      co_await flush();
    }
  }

  void finish() override { spawn(sayGoodbye(shared_from_this())); }
  void close() override { stream_->close(); }

  static Task<> sayGoodbye(std::shared_ptr<TlsStream> self) {
    SSL_shutdown(self->session());
    co_await attempt(self->flush());
    self->stream_->finish();
  }

 private:
  std::string failureReason() const {
    const long verdict = SSL_get_verify_result(session());
    return verdict == X509_V_OK ? takeReason() : X509_verify_cert_error_string(verdict);
  }

  Task<> flush() {
    BIO* outgoing = SSL_get_wbio(session());
    if (BIO_ctrl_pending(outgoing) == 0) co_return;
    std::string bytes(BIO_ctrl_pending(outgoing), '\0');
    BIO_read(outgoing, bytes.data(), static_cast<int>(bytes.size()));
    const auto turn = co_await writing_.lock();
    co_await stream_->write(bytes);
  }

  Task<bool> receive() {
    const size_t count = co_await stream_->read(incoming_);
    BIO_write(SSL_get_rbio(session()), incoming_.data(), static_cast<int>(count));
    co_return count > 0;
  }

  std::shared_ptr<Stream> stream_;
  std::unique_ptr<SSL, void (*)(SSL*)> session_;
  std::array<char, kRecordBytes> incoming_{};
  Mutex writing_;
};

}  // namespace

Task<> TlsAcceptor::refresh() {
  const auto turn = co_await refreshing_.lock();
  try {
    TlsContext loaded;
    co_await offload([&] {
      const std::string version = versionOf(files_.certificate) + versionOf(files_.key);
      if (std::exchange(version_, version) != version) loaded = serverContext(files_);
    });
    if (loaded) context_ = std::move(loaded);
  } catch (const Error& error) {
    if (!context_) throw;
    log::warning("{}; the earlier certificate stays in use", error.what());
  }
}

Task<std::shared_ptr<Stream>> TlsAcceptor::accept(std::shared_ptr<Stream> stream) {
  co_await refresh();
  co_return co_await acceptTls(std::move(stream), context_);
}

TlsContext blankServerContext() { return newContext(TLS_server_method()); }

Task<std::shared_ptr<Stream>> acceptTls(std::shared_ptr<Stream> stream, TlsContext context) {
  const auto secured = std::make_shared<TlsStream>(std::move(stream), context);
  SSL_set_accept_state(secured->session());
  co_await secured->handshake();
  co_return secured;
}

Task<> finishTls(std::shared_ptr<Stream> secured) {
  return TlsStream::sayGoodbye(std::static_pointer_cast<TlsStream>(std::move(secured)));
}

bool certificateCovers(const fs::path& certificate, const std::string& host) {
  const TlsContext context = newContext(TLS_server_method());
  require(SSL_CTX_use_certificate_chain_file(context.get(), certificate.c_str()) == 1,
          "use the TLS certificate " + certificate.string());
  X509* leaf = SSL_CTX_get0_certificate(context.get());
  return X509_check_ip_asc(leaf, host.c_str(), 0) == 1 ||
         X509_check_host(leaf, host.data(), host.size(), 0, nullptr) == 1;
}

TlsContext clientContext(const fs::path& trusted) {
  TlsContext context = newContext(TLS_client_method());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  if (trusted.empty()) {
    require(SSL_CTX_set_default_verify_paths(context.get()) == 1, "find trusted certificates");
  } else {
    require(SSL_CTX_load_verify_file(context.get(), trusted.c_str()) == 1,
            "read the certificates in " + trusted.string());
  }
  return context;
}

void addTrust(const TlsContext& context, std::string_view pem) {
  const std::unique_ptr<BIO, int (*)(BIO*)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  const auto noPassword = [](char*, int, int, void*) { return 0; };
  size_t count = 0;
  while (X509* certificate = PEM_read_bio_X509(input.get(), nullptr, noPassword, nullptr)) {
    count += X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), certificate);
    X509_free(certificate);
  }
  const bool readAll = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (count == 0 || !readAll) {
    throw Error(Code::InvalidRequest, "it does not hold valid certificates in PEM form");
  }
}

TlsContext clientContextTrusting(std::string_view pem) {
  TlsContext context = newContext(TLS_client_method());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  addTrust(context, pem);
  return context;
}

TlsContext unverifyingClientContext() { return newContext(TLS_client_method()); }

Task<std::shared_ptr<Stream>> connectTls(std::shared_ptr<Stream> stream, TlsContext context,
                                         std::string host) {
  const auto secured = std::make_shared<TlsStream>(std::move(stream), context);
  SSL* session = secured->session();
  const bool isAddress = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1;
  if (!isAddress) {
    require(SSL_set1_host(session, host.c_str()) == 1 &&
                SSL_set_tlsext_host_name(session, host.c_str()) == 1,
            "name the server");
  }
  SSL_set_connect_state(session);
  co_await secured->handshake();
  co_return secured;
}

}  // namespace sandlot::http

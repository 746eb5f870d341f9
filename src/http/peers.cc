#include "http/peers.h"

#include <openssl/ssl.h>
#include <openssl/x509.h>

#include "base/crypto.h"
#include "http/connection.h"
#include "http/tcp.h"

// The shared bytes are an Ed25519 private key. TLS wants a certificate around it, so each process
// signs one for itself; of a peer's, only the public key counts.
namespace sandlot::http {
namespace {

using Certificate = std::unique_ptr<X509, void (*)(X509*)>;

constexpr const char* kPeerName = "sandlot-peer";

void requireSetUp(bool succeeded) {
  if (!succeeded) throw Error(Code::Internal, "cannot set up TLS between peers");
}

Certificate selfSigned(EVP_PKEY* key) {
  Certificate certificate(X509_new(), X509_free);
  requireSetUp(certificate != nullptr);
  X509* made = certificate.get();
  X509_NAME* name = X509_get_subject_name(made);
  requireSetUp(
      X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, asBytes(kPeerName), -1, -1, 0) &&
      X509_set_issuer_name(made, name) && ASN1_INTEGER_set(X509_get_serialNumber(made), 1) &&
      X509_gmtime_adj(X509_getm_notBefore(made), 0) &&
      X509_gmtime_adj(X509_getm_notAfter(made), 0) && X509_set_pubkey(made, key) &&
      X509_sign(made, key, nullptr) > 0);
  return certificate;
}

// The handshake itself makes the peer prove that it has the private key.
int showsOwnKey(X509_STORE_CTX* chain, void* ownKey) {
  const EVP_PKEY* shown = X509_get0_pubkey(X509_STORE_CTX_get0_cert(chain));
  if (shown != nullptr && EVP_PKEY_eq(shown, static_cast<EVP_PKEY*>(ownKey)) == 1) return 1;
  X509_STORE_CTX_set_error(chain, X509_V_ERR_CERT_REJECTED);
  return 0;
}

// An orderly close would wait behind whatever the peer has not read, and so might never arrive.
class PeerStream final : public Stream {
 public:
  PeerStream(std::shared_ptr<FdStream> socket, std::shared_ptr<Stream> secured)
      : socket_(std::move(socket)), secured_(std::move(secured)) {}

  Task<size_t> read(std::span<char> buffer) override { return secured_->read(buffer); }
  Task<> write(std::string_view bytes) override { return secured_->write(bytes); }

  void finish() override {
    if (!std::exchange(finished_, true)) secured_->finish();
  }

  void close() override {
    if (!finished_) resetOnClose(socket_->descriptor());
    secured_->close();
  }

 private:
  std::shared_ptr<FdStream> socket_;
  std::shared_ptr<Stream> secured_;
  bool finished_ = false;
};

}  // namespace

TlsContext peerContext(std::string_view key) {
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> own(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, asBytes(key), key.size()),
      EVP_PKEY_free);
  TlsContext context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  requireSetUp(own && context);
  SSL_CTX* made = context.get();
  requireSetUp(SSL_CTX_set_min_proto_version(made, TLS1_3_VERSION) &&
               SSL_CTX_use_certificate(made, selfSigned(own.get()).get()) &&
               SSL_CTX_use_PrivateKey(made, own.get()) && SSL_CTX_set_num_tickets(made, 0));
  SSL_CTX_set_mode(made, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_verify(made, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_cert_verify_callback(made, showsOwnKey, SSL_CTX_get0_privatekey(made));
  return context;
}

Task<std::shared_ptr<Stream>> connectToPeer(Endpoint endpoint, TlsContext context,
                                            Duration patience) {
  const auto socket = co_await connectTcp(std::move(endpoint), after(patience));
  probeOften(socket->descriptor());
  const auto limit = closeAfter(socket, patience);
  const std::string name = kPeerName;
  auto secured = co_await connectTls(socket, std::move(context), name);
  co_return std::make_shared<PeerStream>(socket, std::move(secured));
}

}  // namespace sandlot::http

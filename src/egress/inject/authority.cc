#include "egress/inject/authority.h"

#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <map>

#include "base/crypto.h"
#include "base/text.h"
#include "egress/inject/openssl.h"
#include "egress/policy/address.h"
#include "http/tls.h"

namespace sandlot::egress {
namespace {

constexpr int kAuthorityDays = 30 * 365;
constexpr int kLeafDays = 30;
constexpr Duration kLeafReuse = 24h;
// A wildcard rule lets a guest ask for any number of names.
constexpr size_t kMaxKeptLeaves = 1024;

Owned<EVP_PKEY> newKey() {
  Owned<EVP_PKEY> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  requireOpenSsl(key != nullptr, "make a key");
  return key;
}

// It is valid since yesterday, for guests whose clock is behind.
Owned<X509> newCertificate(const std::string& commonName, EVP_PKEY* key, int days) {
  Owned<X509> made(X509_new(), X509_free);
  const Owned<BIGNUM> serial(BN_bin2bn(asBytes(randomBytes(16)), 16, nullptr), BN_free);
  requireOpenSsl(
      made && serial && X509_set_version(made.get(), X509_VERSION_3) == 1 &&
          BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made.get())) != nullptr &&
          X509_time_adj_ex(X509_getm_notBefore(made.get()), -1, 0, nullptr) != nullptr &&
          X509_time_adj_ex(X509_getm_notAfter(made.get()), days, 0, nullptr) != nullptr &&
          X509_NAME_add_entry_by_NID(X509_get_subject_name(made.get()), NID_commonName,
                                     MBSTRING_ASC, asBytes(commonName), -1, -1, 0) == 1 &&
          X509_set_pubkey(made.get(), key) == 1,
      "make a certificate");
  return made;
}

// Strict verifiers, such as Python's since 3.13, want both key identifiers.
void sign(X509* certificate, X509* issuer, EVP_PKEY* issuerKey,
          std::vector<std::pair<int, std::string>> extensions) {
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  extensions.emplace_back(NID_authority_key_identifier, "keyid:always");
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const Owned<X509_EXTENSION> extension(
        X509V3_EXT_nconf_nid(nullptr, &context, kind, value.c_str()), X509_EXTENSION_free);
    requireOpenSsl(extension && X509_add_ext(certificate, extension.get(), -1) == 1,
                   "extend a certificate");
  }
  requireOpenSsl(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
                     X509_sign(certificate, issuerKey, EVP_sha256()) > 0,
                 "sign a certificate");
}

std::string toPem(X509* certificate, EVP_PKEY* key) {
  const Owned<BIO> output(BIO_new(BIO_s_mem()), BIO_free_all);
  requireOpenSsl(
      output && PEM_write_bio_X509(output.get(), certificate) == 1 &&
          (key == nullptr ||
           PEM_write_bio_PrivateKey(output.get(), key, nullptr, nullptr, 0, nullptr, nullptr) == 1),
      "write a certificate");
  char* text = nullptr;
  const long size = BIO_get_mem_data(output.get(), &text);
  return {text, static_cast<size_t>(size)};
}

// A guest chose the host, and OpenSSL would read a comma in it as the start of another name.
std::string alternativeName(const std::string& host) {
  if (const auto address = Address::parse(host)) return "IP:" + address->text();
  if (const auto name = canonicalName(host)) return "DNS:" + *name;
  throw Error(Code::InvalidRequest, quote(host) + " is not a host's name");
}

}  // namespace

struct Authority::State {
  struct Leaf {
    http::TlsContext context;
    Time made;
  };

  Owned<X509> certificate{nullptr, X509_free};
  Owned<EVP_PKEY> key{nullptr, EVP_PKEY_free};
  Owned<EVP_PKEY> leafKey = newKey();
  std::map<std::string, Leaf> leaves;
};

std::string Authority::generate() {
  const auto key = newKey();
  const auto certificate =
      newCertificate("Sandlot interception CA " + toHex(randomBytes(4)), key.get(), kAuthorityDays);
  sign(certificate.get(), certificate.get(), key.get(),
       {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"}});
  return toPem(certificate.get(), key.get());
}

Authority::Authority(std::string_view generated) : state_(std::make_unique<State>()) {
  const Owned<BIO> input(BIO_new_mem_buf(generated.data(), static_cast<int>(generated.size())),
                         BIO_free_all);
  state_->certificate.reset(PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr));
  state_->key.reset(PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, nullptr));
  requireOpenSsl(state_->certificate && state_->key, "read the certificate authority");
}

Authority::Authority(Authority&&) noexcept = default;
Authority::~Authority() = default;

std::string Authority::certificate() const { return toPem(state_->certificate.get(), nullptr); }

std::string Authority::subjectHash() const {
  return fmt::format("{:08x}", X509_subject_name_hash(state_->certificate.get()));
}

http::TlsContext Authority::contextFor(const std::string& host) {
  auto& leaves = state_->leaves;
  const auto kept = leaves.find(host);
  if (kept != leaves.end() && now() < kept->second.made + kLeafReuse) return kept->second.context;

  const auto leaf = newCertificate("Intercepted by Sandlot", state_->leafKey.get(), kLeafDays);
  sign(leaf.get(), state_->certificate.get(), state_->key.get(),
       {{NID_subject_alt_name, alternativeName(host)},
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"}});
  http::TlsContext context = http::blankServerContext();
  requireOpenSsl(SSL_CTX_use_certificate(context.get(), leaf.get()) == 1 &&
                     SSL_CTX_use_PrivateKey(context.get(), state_->leafKey.get()) == 1,
                 "use a certificate");
  // All sandboxes share the context, so it keeps nothing of a session.
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context.get(), 0);

  if (leaves.size() >= kMaxKeptLeaves) leaves.clear();
  leaves[host] = {context, now()};
  return context;
}

}  // namespace sandlot::egress

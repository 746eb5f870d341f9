// The first bytes of a guest's connection: a ClientHello, or the head of an HTTP request.

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <memory>

#include "egress/opening.h"
#include "target.h"

namespace sandlot::fuzz {
namespace {

using egress::Opening;

int noteServerName(SSL* session, int*, void*) {
  const unsigned char* bytes = nullptr;
  size_t count = 0;
  if (SSL_client_hello_get0_ext(session, TLSEXT_TYPE_server_name, &bytes, &count) == 1) {
    static_cast<std::optional<std::string>*>(SSL_get_app_data(session))
        ->emplace(reinterpret_cast<const char*>(bytes), count);
  }
  return SSL_CLIENT_HELLO_ERROR;
}

// The server_name extension that a real server finds in these bytes.
std::optional<std::string> extensionSeenByOpenSsl(std::string_view bytes) {
  static SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
  SSL_CTX_set_client_hello_cb(context, noteServerName, nullptr);
  const std::unique_ptr<SSL, void (*)(SSL*)> session(SSL_new(context), SSL_free);
  std::optional<std::string> extension;
  SSL_set_app_data(session.get(), &extension);
  SSL_set_bio(session.get(), BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())),
              BIO_new(BIO_s_null()));
  SSL_accept(session.get());
  ERR_clear_error();
  return extension;
}

std::string serverNameExtension(std::string_view name) { return counted('\0' + counted(name)); }

void checkOpening(std::string_view input) {
  const Opening opening = egress::parseOpening(input, /*onWebPort=*/true);
  require(std::ranges::all_of(opening.name, [](char c) { return c > ' ' && c <= '~'; }),
          "a name is printable");

  const size_t cut = std::hash<std::string_view>()(input) % (input.size() + 1);
  const Opening early = egress::parseOpening(input.substr(0, cut), /*onWebPort=*/true);
  require(early.kind == Opening::Kind::Incomplete || early == opening,
          "later bytes do not change a verdict");

  const Opening elsewhere = egress::parseOpening(input);
  require(elsewhere.kind != Opening::Kind::Tls || elsewhere == opening, "TLS is TLS on any port");

  if (input.empty() || opening.kind == Opening::Kind::Malformed) return;
  if (const auto extension = extensionSeenByOpenSsl(input)) {
    require(opening.kind == Opening::Kind::Tls && extension == serverNameExtension(opening.name),
            "a server sees the name that the policy judged");
  }
}

std::string helloInRecordsOf(size_t size) {
  using namespace std::string_literals;
  const std::string extensions = "\0\x2B"s + counted("\2\3\4") + "\0\0"s +
                                 counted(serverNameExtension("Example.test")) + "\0\x15\0\0"s;
  const std::string hello = "\1\0"s + counted("\3\3" + std::string(32, 'r') + '\0' +
                                              counted("\x13\1") + "\1\0"s + counted(extensions));
  std::string records;
  for (size_t start = 0; start < hello.size(); start += size) {
    records += "\x16\3\1" + counted(hello.substr(start, size));
  }
  require(extensionSeenByOpenSsl(records).has_value(), "OpenSSL reads the seed");
  return records;
}

Inputs openingSeeds() {
  return {helloInRecordsOf(1000), helloInRecordsOf(30),
          "\r\nGET /a HTTP/1.1\r\nAccept: */*\r\nHost: [::1]:80\r\n\r\n",
          "POST http://me@a.test:80/b?c HTTP/1.0\n\n", "PRI * HTTP/2.0\r\n\r\n"};
}

}  // namespace

const Target targets::client_hello{checkOpening, openingSeeds};

}  // namespace sandlot::fuzz

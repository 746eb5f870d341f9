#pragma once

#include <functional>
#include <memory>

#include "base/files.h"
#include "http/exchange.h"

namespace sandlot::http {

// If it throws before it has responded, the client gets 400, 413, 429 or 500.
using Handler = std::function<Task<>(Exchange&)>;

// PEM files. Each new connection uses them as they are then; while they do not make a valid pair,
// the last good one serves.
struct TlsFiles {
  fs::path certificate;  // With its chain.
  fs::path key;
};

// A handler has no time limit, nor has the reader of a response that is streamed.
struct ServerOptions {
  std::string listen = "127.0.0.1:0";
  std::optional<TlsFiles> tls;
  uint32_t maxHeadBytes = 64 * 1024;  // More is 431.
  size_t maxConnections = 16384;      // More replace those that have no request, or else wait.
  Duration headTimeout = 30s;         // For the TLS handshake, and for a head from its first byte.
  Duration idleTimeout = 10min;       // Between requests. Longer than clients' pools keep them.
  // The JSON body for refusals that the server makes itself. Without it they are plain text.
  std::function<std::string(const Error&)> errorJson;
  // In place of `tls`, for a server whose clients are its peers. See http/peers.h.
  std::string peerKey;
  size_t maxUnfinishedHeads = 1024;  // Beyond it, the connection with the oldest is cut.
  Duration stallTimeout = 60s;       // For a client to take each 256 KiB of a whole response.
};

// An HTTP/1.1 server.
class Server {
 public:
  // Returns once it listens. An address in use is Code::Conflict.
  static Task<std::unique_ptr<Server>> start(ServerOptions options, Handler handler);

  // Stops listening and cuts all connections. Handlers see a hang-up and end by themselves.
  virtual ~Server() = default;

  // The address and port that it really has.
  virtual const Endpoint& endpoint() const = 0;
  // "http://127.0.0.1:8080". If it listens on all addresses, this names the loopback one.
  virtual std::string url() const = 0;
  // Stops listening, gives requests under way `grace` to end, and cuts the rest.
  virtual Task<> stop(Duration grace) = 0;
};

}  // namespace sandlot::http

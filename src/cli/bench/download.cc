#include "base/defer.h"
#include "cli/bench/bench_server.h"
#include "cli/bench/cases.h"
#include "cli/output.h"
#include "http/tcp.h"

namespace sandlot::cli {
namespace {

constexpr size_t kPieceSize = 64 << 10;
constexpr size_t kPieces = 512;
constexpr size_t kSize = kPieces * kPieceSize;
constexpr int kGuestPort = 8000;

// It counts the bytes of a POST's body, or for a GET those of a download, in the same loop.
constexpr const char* kSink = R"(
import os, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
size, buffer = int(sys.argv[2]), bytearray(1 << 20)
if os.fork():
    sys.exit()
while True:
    with listener.accept()[0] as client:
        head = b""
        while b"\r\n\r\n" not in head:
            head += client.recv(4096)
        source = client if head.startswith(b"POST") else socket.create_connection(("192.0.2.1", 80))
        total = len(head.partition(b"\r\n\r\n")[2])
        while total < size and (count := source.recv_into(buffer)):
            total += count
        client.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n%d" % total)
        source.close()
)";

template <typename Sink>
Task<> writePieces(Sink& sink) {
  const std::string piece(kPieceSize, 'x');
  for (size_t count = 0; count < kPieces; ++count) co_await sink.write(piece);
}

// A guest cannot name the host's loopback, so the origin poses as the upstream proxy and then sends
// the bytes itself. Nothing leaves this machine.
Task<> serveDownloads(std::shared_ptr<FdStream> listener) {
  while (true) {
    co_await listener->readable();
    http::Endpoint peer;
    Fd socket = http::acceptTcp(listener->descriptor(), peer);
    if (!socket) continue;
    FdStream client(std::move(socket));
    std::array<char, 4096> request;
    co_await client.read(request);
    co_await client.write("HTTP/1.1 200 OK\r\n\r\n");
    co_await writePieces(client);
  }
}

Task<> serveUntilClosed(std::shared_ptr<FdStream> listener) {
  co_await attempt(serveDownloads(listener));
  listener->close();
}

// Returns MB/s.
Task<double> transfer(http::Client& client, const json::value& session, bool throughEgress) {
  const json::value& attach = session.at("attach");
  http::RequestHead head{throughEgress ? "GET" : "POST", getText(attach, "url") + "/"};
  head.headers.set("Authorization", "Bearer " + getText(attach, "token"));
  const size_t bodySize = throughEgress ? 0 : kSize;
  const Deadline start = Deadline::clock::now();
  const auto call = co_await client.start(head, bodySize);
  if (!throughEgress) co_await writePieces(*call);
  co_await call->end();
  co_await call->response();
  const std::string counted = co_await call->readBody(kPieceSize);
  if (counted != std::to_string(kSize)) {
    throw Error(Code::Internal, "the guest did not get all the bytes: " + counted);
  }
  co_return kSize / millisecondsSince(start) / 1000;
}

Task<> measureDownloads(const BenchRun& run, BenchServer& server, Comparison& row) {
  const std::string id = co_await server.create();
  const std::string sink = fmt::format("python3 -c {} {} {}", shellQuote(kSink), kGuestPort, kSize);
  co_await server.run(id, sink);
  const json::value request{{"port", kGuestPort}, {"protocol", "http"}};
  http::Client client(http::Url::parse(server.address().dataUrl));
  for (const Turn turn : turnsOf(run.rounds)) {
    run.stopIfInterrupted();
    const json::value session =
        co_await server.api().send("POST", "/sandboxes/" + id + "/port-sessions", request);
    const double rate = co_await transfer(client, session, turn.isMeasured);
    turn.record(row, rate);
  }
}

}  // namespace

Task<Comparisons> benchDownload(const BenchRun& run) {
  const http::Endpoint loopback{"127.0.0.1", 0};
  Fd socket = co_await http::listenTcp(loopback);
  const std::string tables =
      fmt::format("[egress]\nallow_private = ['192.0.2.1/32']\nupstream_proxy = 'http://{}'\n",
                  http::localEndpoint(socket.get()).text());
  const auto listener = std::make_shared<FdStream>(std::move(socket));
  const Defer stop([&] { listener->close(); });
  spawn(serveUntilClosed(listener));

  Comparisons rows{
      {"download", "download through egress / the same bytes to a guest's port", "MB/s"}};
  const BenchServer::Work work = [&](BenchServer& server) {
    return measureDownloads(run, server, rows[0]);
  };
  co_await BenchServer::serve(run, tables, work);
  co_return rows;
}

}  // namespace sandlot::cli

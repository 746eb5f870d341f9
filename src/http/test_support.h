#pragma once

#include <gmock/gmock.h>

#include "http/client.h"
#include "http/server.h"
#include "http/tcp.h"

// A test whose body is a coroutine on the event loop.
#define LOOP_TEST(suite, name)                  \
  Task<> suite##name();                         \
  TEST(suite, name) { runLoop(suite##name()); } \
  Task<> suite##name()

namespace sandlot::http {

inline RequestHead request(std::string method, std::string target) {
  return {std::move(method), std::move(target), {}};
}

// Answers with the request's body, of 1000 bytes at most.
inline Task<> echo(Exchange& exchange) {
  const std::string body = co_await exchange.readBody(1000);
  exchange.responseHeaders().set("Peer-Port", std::to_string(exchange.peer().port));
  co_await exchange.respond(200, "text/plain", body);
}

inline Task<std::unique_ptr<Server>> startServer(Handler handler) {
  return Server::start(ServerOptions(), std::move(handler));
}

// Reads up to and including `last`, or else to the end.
inline Task<std::string> readText(Stream& stream, std::string last = "") {
  std::string text;
  for (char letter = 0; last.empty() || !text.ends_with(last); text += letter) {
    const size_t count = co_await stream.read(std::span(&letter, 1));
    if (count == 0) break;
  }
  co_return text;
}

// Sends the bytes over a new connection and returns all that comes back.
inline Task<std::string> talk(const Server& server, std::string bytes) {
  const auto stream = co_await connectTcp(server.endpoint());
  co_await stream->write(bytes);
  stream->finish();
  co_return co_await readText(*stream);
}

// What the task throws.
template <typename Result>
Task<std::string> failureOf(Task<Result> task) {
  try {
    co_await std::move(task);
  } catch (const Error& error) {
    co_return error.what();
  }
  co_return "no failure";
}

}  // namespace sandlot::http

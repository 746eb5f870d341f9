#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "guest/workers.h"
#include "link/multiplexer.h"
#include "link/protocol.h"

namespace sandlot::guest {

template <typename Message>
void sendResult(link::Lane& lane, const Message& message) {
  lane.send(link::packResult(link::encode(message)));
}

// The one answer to a request. Copies share it, and it may come at any later time.
class Reply {
 public:
  explicit Reply(std::function<void(std::string)> deliver) : deliver_(std::move(deliver)) {}

  template <typename Message = link::Nothing>
  void succeed(const Message& message = {}) const {
    deliver_(link::packResult(link::encode(message)));
  }
  void fail(const Error& error) const { deliver_(link::packFailure(error)); }

 private:
  std::function<void(std::string)> deliver_;
};

// Serves a request that has many messages. It is destroyed when it is done, or its lane aborted.
class Responder {
 public:
  virtual ~Responder() = default;

  // Does what can be done now, and returns false once it is done. It is called again when the lane
  // changes or its `wake` action is run. What it throws goes to the host.
  virtual bool step(link::Lane& lane) = 0;
};

// Reads each lane's request and hands it to its method.
class Dispatcher {
 public:
  // `serve(request, reply)` may throw instead of replying.
  template <typename Request, typename Serve>
  void onDeferred(link::Method method, Serve serve) {
    single_[method] = [serve](std::string_view body, const Reply& reply) {
      serve(link::decode<Request>(body), reply);
    };
  }

  // `serve(request)` returns the result, or nothing.
  template <typename Request, typename Serve>
  void on(link::Method method, Serve serve) {
    onDeferred<Request>(method, [serve](Request request, const Reply& reply) {
      reply.succeed(resultOf([&] { return serve(std::move(request)); }));
    });
  }

  // `prepare(request)` runs on the loop, and returns a function that may block, which is run on
  // another thread and gives the result.
  template <typename Request, typename Prepare>
  void onBlocking(link::Method method, Prepare prepare) {
    onDeferred<Request>(method, [prepare](Request request, const Reply& reply) {
      auto work = prepare(std::move(request));
      const auto result = std::make_shared<decltype(resultOf(work))>();
      offload([result, work = std::move(work)] { *result = resultOf(work); },
              [result, reply](const std::exception_ptr& failure) {
                failure ? reply.fail(Error::from(failure)) : reply.succeed(*result);
              });
    });
  }

  // `make(request, wake)` returns a Responder. `wake` stays safe to run after the Responder is
  // gone.
  template <typename Request, typename Make>
  void onStream(link::Method method, Make make) {
    streams_[method] = [make](std::string_view body, Action wake) {
      return make(link::decode<Request>(body), std::move(wake));
    };
  }

  void adopt(std::shared_ptr<link::Lane> lane);
  // Advances the requests that are ready. False if there were none.
  bool advance();

 private:
  struct Call {
    std::shared_ptr<link::Lane> lane;
    std::unique_ptr<Responder> responder;
    bool ready = false;
  };
  struct Outcome {
    std::optional<std::string> reply;
    std::vector<std::shared_ptr<link::Lane>> waiting;
  };

  template <typename Work>
  static auto resultOf(const Work& work) {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return link::Nothing();
    } else {
      return work();
    }
  }

  void wake(uint64_t number);
  bool step(uint64_t number, Call& call);
  void serveSingle(const link::Request& request, std::shared_ptr<link::Lane> lane);
  void remember(const std::string& id, size_t size);

  std::unordered_map<link::Method, std::function<void(std::string_view, const Reply&)>> single_;
  std::unordered_map<link::Method,
                     std::function<std::unique_ptr<Responder>(std::string_view, Action)>>
      streams_;
  std::unordered_map<uint64_t, Call> calls_;
  std::vector<uint64_t> ready_;
  uint64_t lastNumber_ = 0;
  // Of the requests that must not run twice: those under way, and the latest that were answered.
  std::unordered_map<std::string, std::shared_ptr<Outcome>> outcomes_;
  std::deque<std::pair<std::string, size_t>> answered_;
  size_t answeredCost_ = 0;
};

}  // namespace sandlot::guest

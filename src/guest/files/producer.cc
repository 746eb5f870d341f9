#include "guest/files/producer.h"

namespace sandlot::guest {
namespace {

class ProducingResponder final : public Responder {
 public:
  ProducingResponder(std::unique_ptr<Producer> producer, Action wake)
      : state_(std::make_shared<State>(State{std::move(producer), std::move(wake)})) {}

  bool step(link::Lane& lane) override {
    if (state_->busy) return true;
    for (std::string& result : std::exchange(state_->results, {})) {
      lane.send(link::packResult(std::move(result)));
    }
    if (state_->failure) std::rethrow_exception(state_->failure);
    if (state_->more && lane.hasRoom()) produce(state_);
    return state_->busy || state_->more;
  }

 private:
  // It may outlive the responder. While `busy`, the fields after it are the worker's.
  struct State {
    std::unique_ptr<Producer> producer;
    Action wake;
    bool busy = false;
    std::vector<std::string> results;
    bool more = true;
    std::exception_ptr failure;
  };

  static void produce(const std::shared_ptr<State>& state) {
    offload([state] { state->more = state->producer->produce(state->results); },
            [state](std::exception_ptr failure) {
              state->failure = std::move(failure);
              state->busy = false;
              state->wake();
            });
    state->busy = true;
  }

  std::shared_ptr<State> state_;
};

}  // namespace

std::unique_ptr<Responder> respondFrom(std::unique_ptr<Producer> producer, Action wake) {
  return std::make_unique<ProducingResponder>(std::move(producer), std::move(wake));
}

}  // namespace sandlot::guest

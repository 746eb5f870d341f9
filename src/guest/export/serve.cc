#include "guest/export/serve.h"

#include <poll.h>

#include <array>
#include <thread>

#include "guest/export/sender.h"
#include "guest/export/unpacker.h"
#include "link/file_protocol.h"

namespace sandlot::guest::tree {
namespace {

constexpr int kDeathPatienceMs = 30'000;

// What a step leaves running would not be there if the step came from the cache.
void killWorkload() {
  writeFile("/sys/fs/cgroup/workload/cgroup.kill", "1");
  const Fd events = openFile("/sys/fs/cgroup/workload/cgroup.events");
  constexpr std::string_view kEmpty = "populated 0";
  std::array<char, kEmpty.size()> text{};
  pollfd change{.fd = events.get(), .events = POLLPRI};
  do {
    events.readAt(0, text);
    if (std::string_view(text.data(), text.size()) == kEmpty) return;
  } while (poll(&change, 1, kDeathPatienceMs) != 0);
  throw Error(Code::FailedPrecondition, "a process that was left running cannot be killed");
}

// Files are stamped with a clock that moves in ticks, and a later change must get a later stamp.
void awaitNextTick() {
  timespec tick{};
  clock_getres(CLOCK_REALTIME_COARSE, &tick);
  std::this_thread::sleep_for(std::chrono::nanoseconds(2 * tick.tv_nsec));
}

class Exports {
 public:
  explicit Exports(Fd disk) : disk_(std::move(disk)) {}

  Listing list(const View& root, link::ExportScope scope) {
    killWorkload();
    if (!upper_) {
      upper_.emplace(Fd(checked(openat(disk_.get(), "upper", O_PATH | O_DIRECTORY | O_CLOEXEC),
                                "open the overlay's upper folder")));
    }
    Listing changes = upper_->takeChanges(root);
    awaitNextTick();
    if (scope == link::ExportScope::Everything) return listEverything(root);
    return scope == link::ExportScope::Changes ? std::move(changes) : Listing();
  }

 private:
  Fd disk_;
  std::optional<UpperFolder> upper_;
};

class ImportResponder final : public Responder {
 public:
  ImportResponder(link::ImportRequest request, Action wake)
      : state_(std::make_shared<State>(State{std::move(request), std::move(wake)})) {}

  bool step(link::Lane& lane) override {
    if (state_->busy) return true;
    if (state_->failure) std::rethrow_exception(state_->failure);
    if (state_->unpacker && lane.ended()) {
      sendResult(lane, link::Nothing());
      return false;
    }
    std::vector<std::string> pieces;
    for (size_t size = 0; size < 2 * link::kPieceSize;) {
      auto piece = lane.receive();
      if (!piece) break;
      size += pieces.emplace_back(std::move(*piece)).size();
    }
    if (!pieces.empty() || lane.ended()) unpack(state_, std::move(pieces));
    return true;
  }

 private:
  // It may outlive the responder.
  struct State {
    link::ImportRequest request;
    Action wake;
    bool busy = false;
    std::optional<Unpacker> unpacker;
    std::exception_ptr failure;
  };

  static void unpack(const std::shared_ptr<State>& state, std::vector<std::string> pieces) {
    offload(
        [state, pieces = std::move(pieces)] {
          if (!state->unpacker) state->unpacker.emplace(state->request);
          for (const std::string& piece : pieces) {
            state->unpacker->take(link::decode<link::TreePiece>(piece));
          }
        },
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

void serve(Dispatcher& dispatcher, Fd disk) {
  using link::Method;
  const auto exports = std::make_shared<Exports>(std::move(disk));
  dispatcher.onStream<link::ExportChangesRequest>(
      Method::ExportChanges, [exports](link::ExportChangesRequest request, Action wake) {
        const auto list = [=](const View& root) { return exports->list(root, request.scope); };
        return respondFrom(sendListing(list), std::move(wake));
      });
  dispatcher.onStream<link::ExportPathsRequest>(
      Method::ExportPaths, [](const link::ExportPathsRequest& request, Action wake) {
        const auto list = [=](const View& root) { return listMatches(root, request.patterns); };
        return respondFrom(sendListing(list), std::move(wake));
      });
  dispatcher.onStream<link::ImportRequest>(
      Method::ImportArchive, [](link::ImportRequest request, Action wake) {
        return std::make_unique<ImportResponder>(std::move(request), std::move(wake));
      });
}

}  // namespace sandlot::guest::tree

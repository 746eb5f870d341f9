#include "guest/files/draft.h"
#include "guest/files/services.h"

namespace sandlot::guest {
namespace {

constexpr Duration kUploadLapse = 60s;
constexpr size_t kRememberedUploads = 2048;
constexpr size_t kBatchSize = 2 * link::kPieceSize;

// It outlasts its lane, so that the host can go on in the next epoch.
struct Upload {
  std::string id;
  std::shared_ptr<Draft> draft;  // Gone once there is an outcome.
  uint64_t accepted = 0;
  uint64_t written = 0;
  bool busy = false;
  bool abandoned = false;
  std::optional<std::string> outcome;  // The last reply.
  Action wake;
  size_t lanes = 0;
  std::optional<Timer> lapse;
};

class Uploads {
 public:
  explicit Uploads(const Machine& machine) : machine_(machine) {}

  std::shared_ptr<Upload> findOrBegin(link::WriteRequest request) {
    const auto found = uploads_.find(request.upload);
    if (request.offset > (found == uploads_.end() ? 0 : found->second->accepted)) throw givenUp();
    if (found != uploads_.end()) return found->second;
    const auto upload = std::make_shared<Upload>();
    upload->id = request.upload;
    upload->draft = std::make_shared<Draft>(machine_, std::move(request));
    return uploads_[upload->id] = upload;
  }

  void write(const std::shared_ptr<Upload>& upload, std::vector<std::string> pieces, bool commit) {
    const auto entry = std::make_shared<std::optional<link::FileEntry>>();
    offload(
        [draft = upload->draft.get(), pieces = std::move(pieces), commit, entry] {
          for (const std::string& piece : pieces) draft->write(piece);
          if (commit) *entry = draft->commit();
        },
        [this, upload, entry](const std::exception_ptr& failure) {
          upload->busy = false;
          upload->written = upload->accepted;
          if (failure) return conclude(upload, link::packFailure(Error::from(failure)));
          if (*entry) {
            const link::WriteProgress progress{upload->written, std::move(*entry)};
            upload->draft.reset();
            return settle(upload, link::packResult(link::encode(progress)));
          }
          upload->abandoned ? abandon(upload->id) : upload->wake();
        });
    upload->busy = true;
  }

  void abandon(const std::string& id) {
    const auto found = uploads_.find(id);
    if (found == uploads_.end() || !found->second->draft) return;
    found->second->abandoned = true;
    if (!found->second->busy) conclude(found->second, link::packFailure(givenUp()));
  }

 private:
  static Error givenUp() {
    return {Code::FailedPrecondition, "the upload was away too long; send the file again", ESTALE};
  }

  // The host hears of a failure only once the draft is undone, and its space is free again.
  void conclude(const std::shared_ptr<Upload>& upload, std::string outcome) {
    const auto draft = std::make_shared<std::shared_ptr<Draft>>(std::move(upload->draft));
    upload->busy = true;
    offload([draft] { draft->reset(); },
            [this, upload, outcome = std::move(outcome)](const std::exception_ptr&) {
              settle(upload, outcome);
            });
  }

  void settle(const std::shared_ptr<Upload>& upload, std::string outcome) {
    upload->outcome = std::move(outcome);
    upload->lapse.reset();
    upload->wake();
    concluded_.push_back(upload->id);
    if (concluded_.size() <= kRememberedUploads) return;
    uploads_.erase(concluded_.front());
    concluded_.pop_front();
  }

  const Machine& machine_;
  std::unordered_map<std::string, std::shared_ptr<Upload>> uploads_;
  std::deque<std::string> concluded_;
};

class UploadResponder final : public Responder {
 public:
  UploadResponder(Uploads& uploads, link::WriteRequest request, Action wake)
      : uploads_(uploads),
        position_(request.offset),
        reported_(request.offset),
        upload_(uploads.findOrBegin(std::move(request))) {
    upload_->wake = std::move(wake);
    upload_->lapse.reset();
    ++upload_->lanes;
  }

  ~UploadResponder() override {
    if (--upload_->lanes > 0 || !upload_->draft) return;
    upload_->lapse.emplace(kUploadLapse,
                           [&uploads = uploads_, id = upload_->id] { uploads.abandon(id); });
  }

  bool step(link::Lane& lane) override {
    if (upload_->outcome) {
      lane.send(*upload_->outcome);
      return false;
    }
    if (upload_->written > reported_ && lane.hasRoom()) {
      reported_ = upload_->written;
      sendResult(lane, link::WriteProgress{reported_});
    }
    if (upload_->busy) return true;
    auto pieces = takePieces(lane);
    if (!pieces.empty() || lane.ended()) uploads_.write(upload_, std::move(pieces), lane.ended());
    return true;
  }

 private:
  // Leaves out what an earlier epoch has brought already.
  std::vector<std::string> takePieces(link::Lane& lane) {
    std::vector<std::string> pieces;
    for (const uint64_t end = upload_->accepted + kBatchSize; upload_->accepted < end;) {
      auto piece = lane.receive();
      if (!piece) break;
      position_ += piece->size();
      if (position_ <= upload_->accepted) continue;
      piece->erase(0, piece->size() - (position_ - upload_->accepted));
      upload_->accepted = position_;
      pieces.push_back(std::move(*piece));
    }
    return pieces;
  }

  Uploads& uploads_;
  uint64_t position_;
  uint64_t reported_;
  std::shared_ptr<Upload> upload_;
};

}  // namespace

void serveUploads(Dispatcher& dispatcher, const Machine& machine) {
  using namespace link;
  const auto uploads = std::make_shared<Uploads>(machine);
  dispatcher.onStream<WriteRequest>(
      Method::WriteFile, [uploads](WriteRequest request, Action wake) {
        return std::make_unique<UploadResponder>(*uploads, std::move(request), std::move(wake));
      });
  dispatcher.on<Name>(Method::AbandonWrite,
                      [uploads](const Name& id) { uploads->abandon(id.value); });
}

}  // namespace sandlot::guest

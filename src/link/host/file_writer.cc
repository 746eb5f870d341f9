#include "link/file_protocol.h"
#include "link/host/caller.h"
#include "link/host/files.h"

namespace sandlot::link {
namespace {

constexpr size_t kInFlightLimit = 1 << 20;
constexpr size_t kInFlightPieces = 1024;

// Keeps each piece until the agent has written it, to send it again in a new epoch.
class ResumingWriter final : public FileWriter {
 public:
  ResumingWriter(Agent agent, WriteRequest request)
      : agent_(std::move(agent)), request_(std::move(request)) {}
  ~ResumingWriter() override {
    if (!begun_ || committed_) return;
    tellInBackground(makeCall(agent_, Method::AbandonWrite, Name{request_.upload}));
  }

  Task<> write(std::string bytes) override {
    for (size_t start = 0; start < bytes.size(); start += kPieceSize) {
      inFlight_ += pieces_.emplace_back(bytes, start, kPieceSize).size();
      co_await advance(false);
    }
  }

  Task<FileEntry> commit() override {
    if (!committed_) co_await advance(true);
    co_return committed_.value();
  }

 private:
  Task<> advance(bool committing) {
    while (true) {
      try {
        co_await send(committing);
        while (committing ? !committed_ : isFull()) co_await takeProgress(committing);
        co_return;
      } catch (const Interrupted&) {
        channel_.reset();
      } catch (const Error&) {
        channel_.reset();
        throw;
      }
    }
  }

  bool isFull() const { return inFlight_ > kInFlightLimit || pieces_.size() > kInFlightPieces; }

  Task<> send(bool committing) {
    if (!channel_) {
      const Call call = makeCall(agent_, Method::WriteFile, request_);
      channel_ = co_await begin(call);
      begun_ = true;
      sent_ = 0;
    }
    for (; sent_ < pieces_.size(); ++sent_) co_await channel_->send(pieces_[sent_]);
    if (committing) channel_->finish();
  }

  Task<> takeProgress(bool committing) {
    const auto body = co_await nextResult(*channel_, after(agent_.patience()));
    if (!body) throwMalformed();
    auto progress = decode<WriteProgress>(*body);
    if (committing) committed_ = std::move(progress.committed);
    while (!pieces_.empty() && request_.offset + pieces_.front().size() <= progress.written) {
      request_.offset += pieces_.front().size();
      inFlight_ -= pieces_.front().size();
      pieces_.pop_front();
      --sent_;
    }
  }

  Agent agent_;
  WriteRequest request_;  // Its offset is that of pieces_.front().
  std::shared_ptr<Channel> channel_;
  std::deque<std::string> pieces_;
  size_t sent_ = 0;  // Pieces, on this channel.
  size_t inFlight_ = 0;
  bool begun_ = false;
  std::optional<FileEntry> committed_;
};

Task<FileEntry> writeAndCommit(std::unique_ptr<FileWriter> writer, std::string bytes) {
  co_await writer->write(std::move(bytes));
  co_return co_await writer->commit();
}

}  // namespace

std::unique_ptr<FileWriter> Files::write(std::string path, WriteOptions options) const {
  return std::make_unique<ResumingWriter>(
      agent_, WriteRequest{randomId(), 0, actor_, std::move(path), std::move(options)});
}

Task<FileEntry> Files::writeWhole(std::string path, std::string bytes, WriteOptions options) const {
  return writeAndCommit(write(std::move(path), std::move(options)), std::move(bytes));
}

}  // namespace sandlot::link

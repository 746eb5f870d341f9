#pragma once

#include <deque>

#include "guest/loop.h"
#include "link/protocol.h"
#include "link/shared_bytes.h"

namespace sandlot::guest {

// What a process has written, by sequence number, and who is reading it. One reader at most has
// the hold: nothing that it has not acknowledged is dropped.
class Output {
 public:
  static constexpr size_t kKeptLimit = 4 << 20;

  struct Chunk {
    link::OutputKind kind;
    link::SharedBytes bytes;
    uint64_t costBefore;  // Of all earlier chunks, kept or not.
  };
  struct Reader {
    std::string id;
    Action wake;
    uint64_t acknowledged = 0;
  };

  // `total` counts what all outputs keep. `released` runs when unacknowledged() may have fallen.
  Output(size_t& total, Action released) : total_(total), released_(std::move(released)) {}
  ~Output() { total_ -= cost(); }

  void append(link::OutputKind kind, link::SharedBytes bytes);
  void end(link::Exit exit);
  // Drops the oldest chunks that are not held, until the cost is at most `target`.
  void shrinkTo(size_t target);

  uint64_t first() const { return first_; }
  uint64_t last() const { return first_ + chunks_.size() - 1; }
  const Chunk& at(uint64_t sequence) const { return chunks_[sequence - first_]; }
  const std::optional<link::Exit>& exit() const { return exit_; }
  size_t cost() const { return costAfter(0); }
  size_t unacknowledged() const { return holder_ ? costAfter(held_) : 0; }

  // Holds everything for whichever reader comes first.
  void reserve();
  // If there is only ever one reader, what it has been given is dropped when it leaves at the end.
  void expectOneReading() { onlyReader_ = ""; }
  // Returns the sequence after which the reader begins. Without `after` it carries on where the
  // others left off, and so takes the hold from a holder that is away.
  uint64_t attach(Reader& reader, std::optional<uint64_t> after);
  void acknowledge(Reader& reader, uint64_t sequence);
  // The reader may come back, so its hold lasts a while.
  void detach(Reader& reader);
  // The reader, which is detached, will not come back.
  void release(const std::string& reader, uint64_t delivered);

 private:
  size_t costAfter(uint64_t sequence) const;
  void hold(std::string reader, uint64_t acknowledged);
  void passHold();
  void dropDelivered();
  void awaitHolder();
  void wakeReaders() const;

  size_t& total_;
  Action released_;
  std::deque<Chunk> chunks_;
  uint64_t first_ = 1;
  uint64_t written_ = 0;
  uint64_t delivered_ = 0;
  std::optional<link::Exit> exit_;
  std::vector<Reader*> readers_;
  std::optional<std::string> holder_;  // An empty name: reserved.
  uint64_t held_ = 0;
  std::optional<std::string> onlyReader_;  // An empty name: it has yet to come.
  std::optional<Timer> lapse_;
};

}  // namespace sandlot::guest

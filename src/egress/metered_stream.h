#pragma once

#include "egress/gateway.h"

namespace sandlot::egress {

// A connection to a server, counted in the journal and held to the sandbox's bandwidth.
class MeteredStream final : public Stream {
 public:
  MeteredStream(std::shared_ptr<Stream> inner, Gateway& gateway, std::shared_ptr<LogEntry> entry)
      : inner_(std::move(inner)), gateway_(gateway), entry_(std::move(entry)) {}

  Task<size_t> read(std::span<char> buffer) override;
  Task<> write(std::string_view bytes) override;
  void finish() override { inner_->finish(); }
  void close() override;

 private:
  Task<> pace(Throttle& throttle, size_t bytes);

  std::shared_ptr<Stream> inner_;
  Gateway& gateway_;
  std::shared_ptr<LogEntry> entry_;
  Signal closing_;
  bool closed_ = false;
};

}  // namespace sandlot::egress

#include "image/oci/pull.h"

#include <fmt/format.h>

#include "image/oci/sizes.h"

namespace sandlot::image {
namespace {

constexpr size_t kThreads = 16;
constexpr size_t kAtOnce = 3;
constexpr auto kProgressEvery = 2s;

class Downloads {
 public:
  Downloads(Registry::Access access, fs::path folder, const ImageWatch& watch)
      : access_(std::move(access)), folder_(std::move(folder)), watch_(watch) {
    access_.stop = stop_.get_token();
  }

  fs::path add(const Descriptor& layer) {
    if (digests_.insert(layer.digest).second) {
      waiting_.push_back(layer);
      total_ += layer.size;
    }
    return folder_ / layer.digest;
  }

  Task<> run() {
    const std::stop_callback onStop(watch_.stop, [this] { stop_.request_stop(); });
    watch_.log(fmt::format("downloading {} layers, {}", waiting_.size(), mebibytes(total_)));
    std::vector<Task<>> tasks;
    for (working_ = 0; working_ < kAtOnce; ++working_) tasks.push_back(work());
    tasks.push_back(report());
    co_await allOf(std::move(tasks));
    if (failure_) throw Error(*failure_);
  }

 private:
  Task<> work() {
    auto failure = co_await attempt(drain());
    // The first failure stops the others, which then only say that they were cancelled.
    if (failure && !failure_) failure_ = std::move(failure);
    if (failure_) stop_.request_stop();
    if (--working_ == 0) ended_.notify();
  }

  Task<> drain() {
    Registry registry(access_);
    while (!waiting_.empty() && !failure_) {
      const Descriptor layer = waiting_.front();
      waiting_.pop_front();
      co_await pullWorkers().run(
          [&] { registry.download(layer, folder_ / layer.digest, received_); });
      watch_.log(
          fmt::format("got layer {}, {}", layer.digest.substr(7, 12), mebibytes(layer.size)));
    }
  }

  Task<> report() {
    while (working_ > 0) {
      co_await ended_.wait(after(kProgressEvery));
      if (working_ == 0) break;
      watch_.log(fmt::format("downloaded {} of {}", mebibytes(received_), mebibytes(total_)));
    }
  }

  std::stop_source stop_;
  Registry::Access access_;
  fs::path folder_;
  const ImageWatch& watch_;
  std::set<std::string> digests_;
  std::deque<Descriptor> waiting_;
  uint64_t total_ = 0;
  std::atomic<uint64_t> received_ = 0;
  size_t working_ = 0;
  Signal ended_;
  std::optional<Error> failure_;
};

}  // namespace

Workers& pullWorkers() {
  static Workers workers(kThreads);
  return workers;
}

Task<std::vector<fs::path>> downloadLayers(Registry::Access access, std::vector<Descriptor> layers,
                                           fs::path folder, ImageWatch watch) {
  Downloads downloads(std::move(access), std::move(folder), watch);
  std::vector<fs::path> files;
  files.reserve(layers.size());
  for (const Descriptor& layer : layers) files.push_back(downloads.add(layer));
  co_await downloads.run();
  co_return files;
}

}  // namespace sandlot::image

#include "guest/process_table.h"

namespace sandlot::guest {
namespace {

class OutputResponder final : public Responder {
 public:
  OutputResponder(std::shared_ptr<Process> process, link::OutputCursor cursor, Action wake)
      : process_(std::move(process)),
        output_(process_->output()),
        reader_{std::move(cursor.reader), std::move(wake)},
        sent_(output_.attach(reader_, cursor.after)) {}
  ~OutputResponder() override { output_.detach(reader_); }

  bool step(link::Lane& lane) override {
    while (const auto message = lane.receive()) {
      output_.acknowledge(reader_, link::decode<link::Number>(*message).value);
    }
    if (lane.ended()) {
      output_.detach(reader_);
      output_.release(reader_.id, reader_.acknowledged);
      return false;
    }
    while (!exitSent_ && lane.hasRoom() && sendNext(lane)) continue;
    return true;
  }

 private:
  bool sendNext(link::Lane& lane) {
    if (sent_ > output_.last() || sent_ + 1 < output_.first()) {
      sent_ = output_.first() - 1;
      sendResult(lane, link::OutputMessage{.sequence = sent_, .gap = true});
    } else if (sent_ < output_.last()) {
      const Output::Chunk& chunk = output_.at(++sent_);
      lane.send(link::packOutput(sent_, chunk.kind, chunk.bytes));
    } else if (output_.exit()) {
      sendResult(lane, link::OutputMessage{.exit = output_.exit()});
      lane.finish();
      exitSent_ = true;
    } else {
      return false;
    }
    return true;
  }

  std::shared_ptr<Process> process_;
  Output& output_;
  Output::Reader reader_;
  uint64_t sent_;
  bool exitSent_ = false;
};

class ProcessLister final : public Responder {
 public:
  explicit ProcessLister(std::vector<std::shared_ptr<Process>> processes)
      : processes_(std::move(processes)) {}

  bool step(link::Lane& lane) override {
    while (next_ < processes_.size() && lane.hasRoom()) {
      sendResult(lane, processes_[next_++]->info());
    }
    return next_ < processes_.size();
  }

 private:
  std::vector<std::shared_ptr<Process>> processes_;
  size_t next_ = 0;
};

void shutDown(ProcessTable& table, const Machine& machine, Duration grace, const Reply& reply) {
  table.endAll(grace, [&machine, reply] {
    offload([&machine] { machine.sealDisk(); },
            [reply](const std::exception_ptr&) { reply.succeed(); });
  });
}

}  // namespace

void serveProcesses(Dispatcher& dispatcher, ProcessTable& table, const Machine& machine) {
  using namespace link;
  const auto byId = [&table](const std::string& id) { return table.find({.id = id}); };

  dispatcher.onDeferred<Command>(Method::Start, [&](Command command, const Reply& reply) {
    table.start(std::move(command), reply);
  });
  dispatcher.onStream<OutputCursor>(Method::ReadOutput, [byId](OutputCursor cursor, Action wake) {
    auto process = byId(cursor.process);
    return std::make_unique<OutputResponder>(std::move(process), std::move(cursor),
                                             std::move(wake));
  });
  dispatcher.on<OutputCursor>(Method::ReleaseOutput, [byId](const OutputCursor& cursor) {
    byId(cursor.process)->output().release(cursor.reader, cursor.after.value_or(0));
  });
  dispatcher.onDeferred<InputRequest>(Method::WriteInput,
                                      [byId](const InputRequest& request, const Reply& reply) {
                                        byId(request.process)->writeInput(request.bytes, reply);
                                      });
  dispatcher.on<Name>(Method::CloseInput, [byId](const Name& id) { byId(id.value)->closeInput(); });
  dispatcher.on<SignalRequest>(Method::Signal, [byId](const SignalRequest& request) {
    byId(request.process)->signal(request.number);
  });
  dispatcher.on<ResizeRequest>(Method::Resize, [byId](const ResizeRequest& request) {
    byId(request.process)->resize(request.size);
  });
  dispatcher.onStream<Nothing>(Method::ListProcesses, [&](Nothing, const Action&) {
    return std::make_unique<ProcessLister>(table.running());
  });
  dispatcher.on<ProcessSelector>(Method::FindProcess, [&](const ProcessSelector& selector) {
    return table.find(selector)->info();
  });
  dispatcher.onDeferred<ShutDownRequest>(Method::ShutDown,
                                         [&](ShutDownRequest request, const Reply& reply) {
                                           shutDown(table, machine, request.grace, reply);
                                         });
}

}  // namespace sandlot::guest

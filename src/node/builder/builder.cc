#include "node/builder/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/crypto.h"
#include "base/ids.h"
#include "base/text.h"
#include "image/layers/merge.h"
#include "image/layers/tar_file.h"
#include "node/absent_node.h"
#include "node/builder/stage_runner.h"
#include "node/sandbox.h"

namespace sandlot::node {
namespace build {
namespace {

// Rises when a step would give other files than those that are cached for it.
constexpr int kCacheVersion = 1;
constexpr vmm::Shape kDefaultShape{.vcpus = 1, .memoryMib = 512, .diskMib = 4096};

// The indexes of the last stage and of those that it needs.
std::set<size_t> neededStages(const image::BuildPlan& plan) {
  std::set<size_t> needed{plan.stages.size() - 1};
  for (size_t index = plan.stages.size(); index-- > 0;) {
    if (!needed.contains(index)) continue;
    const auto need = [&](const image::FromStage* from) {
      if (from == nullptr) return;
      if (from->index >= index) throw Error(Code::InvalidRequest, "a stage uses a later one");
      needed.insert(from->index);
    };
    need(std::get_if<image::FromStage>(&plan.stages[index].origin));
    for (const image::Step& step : plan.stages[index].steps) {
      const auto* copy = std::get_if<image::CopyStep>(&step.action);
      if (copy != nullptr) need(std::get_if<image::FromStage>(&copy->from));
    }
  }
  return needed;
}

bool copiesFrom(const Instruction& instruction, size_t stage) {
  const auto* copy = std::get_if<Copy>(&instruction.action);
  const auto* from = copy != nullptr ? std::get_if<image::FromStage>(&copy->from) : nullptr;
  return from != nullptr && from->index == stage;
}

vmm::Shape filledIn(const vmm::Shape& shape, const vmm::Shape& fallback) {
  const auto pick = [](int64_t own, int64_t other) { return own != 0 ? own : other; };
  return {pick(shape.vcpus, fallback.vcpus), pick(shape.memoryMib, fallback.memoryMib),
          pick(shape.diskMib, fallback.diskMib)};
}

// One build. It has one VM at most at any time.
class Build {
 public:
  Build(Host& host, BuildJob job, const fs::path& workFolder)
      : host_(host),
        job_(std::move(job)),
        workFolder_(workFolder),
        folder_(workFolder / newId("files_")),
        blobs_(host.cache) {}

  Task<image::Release> run() {
    auto failure = co_await attempt(runAll());
    if (runner_) {
      const auto ending = co_await runner_->ending();
      if (failure && ending) failure = Error(failure->code(), *ending);
      co_await runner_->close();
    }
    co_await offload([&] {
      spool_.reset();
      removeQuietly(folder_);
    });
    if (failure) throw failureOfStep(*failure, stepId_, stepTitle_);
    co_return release_;
  }

 private:
  struct Stage {
    BuildOrigin origin;  // That of its first ancestor.
    StagePlan plan;
    Root root;
  };

  Task<> runAll() {
    enter(kBaseStep, "starting the build");
    co_await offload([&] {
      makePrivateFolder(folder_);
      spool_.emplace(folder_, job_.diskBytes, job_.stop);
    });
    for (const size_t index : neededStages(job_.plan)) co_await planStage(index);
    const Stage& last = stages_.rbegin()->second;
    release_.shape = filledIn(job_.plan.shape, filledIn(last.origin.release.shape, kDefaultShape));
    for (auto& [index, stage] : stages_) co_await runStage(index, stage);
    describeRelease(last);
    co_await addLayer(last.root);
    co_await takeSnapshot();
  }

  // What a failure from now on is put down to.
  void enter(std::string_view id, std::string title) {
    stepId_ = id;
    stepTitle_ = std::move(title);
    image::throwIfStopped(job_.stop);
  }

  Task<> planStage(size_t index) {
    const image::Origin& origin = job_.plan.stages[index].origin;
    Stage& stage = stages_[index];
    if (const auto* parent = std::get_if<image::FromStage>(&origin)) {
      stage.origin = stages_.at(parent->index).origin;
      stage.plan.settings = stages_.at(parent->index).plan.settings;
    } else {
      enter(kBaseStep, "getting what the build starts from");
      if (!std::holds_alternative<image::FromScratch>(origin)) {
        stage.origin = co_await job_.obtainOrigin(origin);
        co_await blobs_.fetch(stage.origin.release.layers);
      }
      stage.plan = beginStage(job_.plan.flavour, stage.origin);
    }
    addSteps(stage.plan, job_.plan, index, budget_);
  }

  Root firstRoot(size_t index) const {
    if (const auto* parent = std::get_if<image::FromStage>(&job_.plan.stages[index].origin)) {
      return stages_.at(parent->index).root;
    }
    const image::Release& origin = stages_.at(index).origin.release;
    const std::string named =
        fmt::format("{} {} {}", kCacheVersion, job_.organizationId, fmt::join(origin.layers, " "));
    return {.layers = origin.layers, .layerBytes = origin.sizeBytes, .key = toHex(sha256(named))};
  }

  Task<> runStage(size_t index, Stage& stage) {
    enter(kBaseStep, "starting a stage");
    if (stages_.size() > 1) {
      const std::string& name = job_.plan.stages[index].name;
      job_.log->say(kBaseStep, "Stage " + (name.empty() ? std::to_string(index) : name));
    }
    runner_.emplace(host_, job_, workFolder_, release_.shape, firstRoot(index));
    if (!stage.plan.instructions.empty()) co_await runner_->makeRoom();
    for (const Instruction& instruction : stage.plan.instructions) {
      enter(instruction.id, instruction.title);
      const Selection files = co_await select(instruction);
      co_await runner_->perform(instruction, files, *spool_);
    }
    co_await serveLaterStages(index);
    stage.root = runner_->root();
    co_await runner_->close();
  }

  // While the stage's VM may still be up.
  Task<> serveLaterStages(size_t index) {
    for (const auto& [later, stage] : stages_) {
      for (const Instruction& instruction : stage.plan.instructions) {
        if (!copiesFrom(instruction, index)) continue;
        enter(instruction.id, instruction.title);
        const auto tar = co_await runner_->exportPaths(instruction);
        if (tar) exported_[&instruction] = *tar;
      }
    }
  }

  Task<Selection> select(const Instruction& instruction) {
    const auto* copy = std::get_if<Copy>(&instruction.action);
    if (copy == nullptr) co_return Selection();
    if (const auto* file = std::get_if<image::InlineFile>(&copy->from)) {
      co_return co_await offload(
          [&] { return selectFile(*copy, file->name, spool_->addText(file->content)); });
    }
    if (const auto* file = std::get_if<image::UploadedFile>(&copy->from)) {
      const fs::path path = co_await job_.findUpload(file->upload);
      co_return co_await offload(
          [&] { return selectFile(*copy, file->name, spool_->addFile(path)); });
    }
    if (const auto* files = std::get_if<image::UploadedFiles>(&copy->from)) {
      const fs::path path = co_await job_.findUpload(files->upload);
      co_return co_await offload(
          [&] { return selectFromContext(*copy, job_.plan.flavour, contentOf(path), *spool_); });
    }
    const auto tar = exported_.find(&instruction);
    if (tar == exported_.end()) co_return selectFromStage(*copy, {});
    co_return co_await offload([&] { return selectFromStage(*copy, contentOf(tar->second)); });
  }

  // It blocks.
  const FileSet& contentOf(const fs::path& tar) {
    const auto known = archives_.find(tar);
    if (known != archives_.end()) return known->second;
    return archives_[tar] = spool_->addArchive(tar);
  }

  void describeRelease(const Stage& stage) {
    const image::BuildPlan& plan = job_.plan;
    const image::Release& origin = stage.origin.release;
    release_.name = job_.name;
    release_.organizationId = job_.organizationId;
    release_.user = stage.plan.settings.runsAs;
    release_.workdir = stage.plan.settings.workdir;
    release_.environment = stage.plan.settings.environment;
    release_.startCommand = plan.startCommand.value_or(origin.startCommand);
    release_.readyCommand =
        plan.readyCommand.value_or(plan.startCommand ? "" : origin.readyCommand);
    if (!plan.startCommand && !origin.startCommand.empty()) {
      release_.startUser = origin.startUser.empty() ? origin.user : origin.startUser;
    }
    if (!release_.startCommand.empty() || !release_.readyCommand.empty()) {
      release_.network = job_.network;
    }
  }

  Task<> addLayer(const Root& root) {
    enter(kFinalStep, "making the template's layer");
    release_.layers = root.layers;
    release_.sizeBytes = root.layerBytes;
    if (root.changes.empty() && !root.layers.empty()) co_return;
    const image::MergeOptions options{
        .role = root.layers.empty() ? image::LayerRole::Root : image::LayerRole::Upper,
        .stop = job_.stop};
    const image::Library::Maker merge = [&](const fs::path& folder) {
      job_.log->say(kFinalStep, "Making the template's layer");
      return image::mergeLayers(pathsOf(host_.library, root.changes), folder / "layer", options);
    };
    const json::object labels;
    const image::Bundle made =
        co_await host_.library.obtainPrivately("layer", root.key, merge, labels);
    release_.layers.push_back(made.blobs.at("layer"));
    release_.sizeBytes += made.sizeBytes;
  }

  Task<> takeSnapshot() {
    enter(kFinalStep, "starting the template");
    release_.builtAt = now();
    release_.digest = release_.computeDigest();
    const auto snapshots = co_await host_.snapshots.list(release_);
    Capacity::Reservation room;
    if (std::ranges::count(snapshots, release_.shape, &BaseSnapshotInfo::shape) == 0) {
      job_.log->say(kFinalStep, "Preparing the snapshot that sandboxes start from");
      room = host_.capacity.reserve(release_.shape);
    }
    const SnapshotWatch watch{
        .log = [log = job_.log](const std::string& line) { log->relay(kFinalStep, line); },
        .stop = job_.stop};
    co_await blobs_.fetch(release_.layers);
    const BaseSnapshot base = co_await host_.snapshots.obtain(release_, release_.shape, watch);
    blobs_.add(base.blobs);
  }

  Host& host_;
  BuildJob job_;
  fs::path workFolder_;
  fs::path folder_;
  Cache::Hold blobs_;
  std::string stepId_;
  std::string stepTitle_;
  std::map<size_t, Stage> stages_;
  image::ExpansionBudget budget_;
  std::optional<StageRunner> runner_;
  std::optional<Spool> spool_;
  std::map<fs::path, FileSet> archives_;
  std::map<const Instruction*, fs::path> exported_;  // For copies from other stages.
  image::Release release_;
};

}  // namespace
}  // namespace build

Task<image::Release> Builder::build(BuildJob job) {
  if (host_ == nullptr) throw runsNoVms();
  build::Build build(*host_, std::move(job), workFolder_);
  co_return co_await build.run();
}

}  // namespace sandlot::node

#pragma once

#include "image/dockerfile/words.h"
#include "link/export_protocol.h"
#include "node/builder/job.h"

// Turns a plan's steps into what a VM must do. No step can change what a later one's words mean,
// except through these settings, so all of this is known before anything runs.
namespace sandlot::node::build {

struct Settings {
  std::string user;     // Of the steps.
  std::string runsAs;   // The default user of sandboxes.
  std::string workdir;  // Empty: none was set.
  StringMap environment;
  StringMap arguments;
};

struct Copy {
  decltype(image::CopyStep::from) from;
  std::vector<std::string> sources;
  link::ImportRequest target;
  std::optional<uint32_t> mode;
  bool unpacks = false;
};

struct Instruction {
  std::string id;
  std::string title;
  bool force = false;
  // A request with no files makes a folder.
  std::variant<std::monostate, link::Command, Copy, link::ImportRequest> action;
};

struct StagePlan {
  Settings settings;  // After the last instruction.
  std::vector<Instruction> instructions;
};

// The settings that an origin gives, and what must be done to it before the first step.
StagePlan beginStage(image::Flavour flavour, const BuildOrigin& origin);
// Adds the steps of the plan's stage with that index. A failure names the step. All of a plan's
// stages share the budget.
void addSteps(StagePlan& stage, const image::BuildPlan& plan, size_t index,
              image::ExpansionBudget& budget);

}  // namespace sandlot::node::build

#include "cli/bench/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "cli/output.h"
#include "vmm/host.h"

namespace sandlot::cli {
namespace {

// The most that a row's ratio, or its plain figure, should be.
std::optional<double> targetOf(const Comparison& row) {
  static const std::map<std::string, double> targets{{"create", 1.05},
                                                     {"pooled", 1.5},
                                                     {"exec", 1.15},
                                                     {"burst", 1.15},
                                                     {"fork", 1.5},
                                                     {"wake", 1.5},
                                                     {"snapshot_pause", 0.1},
                                                     {"snapshot_size", 1.5},
                                                     {"stream", 1.2},
                                                     {"memory", 1.05},
                                                     {"loaded", 1.25},
                                                     {"idle_memory", 50},
                                                     {"envd_command", 1 / 1.5},
                                                     {"envd_stream", 1 / 3.0},
                                                     {"envd_writes", 1 / 1.5},
                                                     {"envd_upload", 1},
                                                     {"envd_download", 1},
                                                     {"envd_memory", 0.25},
                                                     {"envd_memory_after", 0.25}};
  const auto found = targets.find(row.key);
  return found == targets.end() ? std::nullopt : std::optional(found->second);
}

// By the nearest rank.
double percentile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(static_cast<size_t>(std::ceil(share * static_cast<double>(values.size()))) - 1);
}

double median(const std::vector<double>& values) { return percentile(values, 0.5); }

// Its ratio, or its plain figure.
double resultOf(const Comparison& row) {
  return median(row.measured) / (row.baseline.empty() ? 1 : median(row.baseline));
}

double addedBy(const Comparison& row) { return median(row.measured) - median(row.baseline); }

json::object spreadJson(const std::vector<double>& values) {
  return {{"p50", median(values)},
          {"p95", percentile(values, 0.95)},
          {"p99", percentile(values, 0.99)}};
}

std::string spreadText(const std::vector<double>& values) {
  if (values.size() == 1) return fmt::format("{:.1f}", values.front());
  return fmt::format("{:.1f} / {:.1f} / {:.1f}", median(values), percentile(values, 0.95),
                     percentile(values, 0.99));
}

json::object rowJson(const Comparison& row) {
  json::object entry{{"title", row.title}, {"unit", row.unit}};
  if (row.baseline.empty()) {
    entry["value"] = resultOf(row);
  } else {
    entry["samples"] = row.measured.size();
    entry["measured"] = spreadJson(row.measured);
    entry["baseline"] = spreadJson(row.baseline);
    entry["added"] = addedBy(row);
  }
  if (const auto target = targetOf(row)) entry["target"] = *target;
  if (!row.note.empty()) entry["note"] = row.note;
  return entry;
}

std::vector<std::string> rowCells(const Comparison& row) {
  const auto target = targetOf(row);
  const std::string verdict =
      target ? fmt::format("{:.3g} {}", *target, resultOf(row) <= *target ? "met" : "MISSED") : "";
  const bool compares = !row.baseline.empty();
  return {row.key,
          row.unit,
          std::to_string(row.measured.size()),
          spreadText(row.measured),
          compares ? spreadText(row.baseline) : "",
          compares ? fmt::format("{:+.1f}", addedBy(row)) : "",
          compares ? fmt::format("{:.2f}", resultOf(row)) : "",
          verdict,
          row.title};
}

}  // namespace

json::object reportAsJson(const vmm::Platform& platform, const BenchRun& run,
                          const Comparisons& rows) {
  json::object ratios;
  json::object cases;
  json::object figures;
  for (const Comparison& row : rows) {
    if (row.baseline.empty()) {
      figures[row.key] = rowJson(row);
      continue;
    }
    std::vector<std::string> keys{row.key};
    if (row.key == "snapshot_pause") keys.emplace_back("fork_pause");  // Its first name.
    for (const std::string& key : keys) {
      ratios[key] = resultOf(row);
      cases[key] = rowJson(row);
    }
  }
  return {{"vmm", platform.vmm},
          {"vmm_version", platform.version},
          {"isolation", platform.isolation},
          {"hardware",
           {{"cpu", platform.cpu},
            {"cpus", vmm::hostCpuCount()},
            {"memory_mib", vmm::hostMemoryMib()}}},
          {"rounds", run.rounds},
          {"scale_percent", run.scalePercent},
          {"ratios", ratios},
          {"cases", cases},
          {"figures", figures}};
}

std::string reportAsText(const vmm::Platform& platform, const BenchRun& run,
                         const Comparisons& rows) {
  std::string heading =
      fmt::format("{} {}, isolation {}; {}, {} CPUs, {} MiB; p50 / p95 / p99 of N samples\n",
                  platform.vmm, platform.version, platform.isolation, platform.cpu,
                  vmm::hostCpuCount(), vmm::hostMemoryMib());
  if (platform.isolation != "kvm") {
    heading += "Emulated: these are not the times of a host with KVM, and ratios are flattered.\n";
  }
  if (run.scalePercent != 100) {
    heading += fmt::format("Scaled to {}% of the usual counts and sizes: not for comparison.\n",
                           run.scalePercent);
  }
  std::vector<std::vector<std::string>> table{
      {"KEY", "UNIT", "N", "MEASURED", "BASELINE", "ADDED", "RATIO", "TARGET", "CASE"}};
  std::string notes;
  for (const Comparison& row : rows) {
    table.push_back(rowCells(row));
    if (!row.note.empty()) notes += fmt::format("\n{}: {}.\n", row.key, row.note);
  }
  return heading + "\n" + formatTable(table) + notes;
}

}  // namespace sandlot::cli

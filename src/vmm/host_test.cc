#include "vmm/host.h"

#include <gmock/gmock.h>

#include "base/scratch_folder.h"

namespace sandlot::vmm {
namespace {

using testing::HasSubstr;

TEST(ProbeKvm, NeedsTheFlagTheModuleAndTheDevice) {
  const ScratchFolder scratch;
  const fs::path& root = scratch.path();
  fs::create_directories(root / "proc");
  fs::create_directories(root / "dev");
  fs::create_directories(root / "sys/module/kvm_pvm");
  writeFile(root / "dev/kvm", "");

  writeFile(root / "proc/cpuinfo", "flags\t\t: fpu svm_lock hypervisor\n");
  EXPECT_THAT(probeKvm(root).explanation, HasSubstr("neither vmx nor svm"));
  writeFile(root / "proc/cpuinfo", "flags\t\t: fpu svm hypervisor\n");
  EXPECT_THAT(probeKvm(root).explanation, HasSubstr("modprobe"));
  EXPECT_FALSE(probeKvm(root).usable);
  fs::create_directories(root / "sys/module/kvm_amd");
  EXPECT_TRUE(probeKvm(root).usable);
  fs::remove(root / "dev/kvm");
  EXPECT_THAT(probeKvm(root).explanation, HasSubstr("group kvm"));
}

}  // namespace
}  // namespace sandlot::vmm

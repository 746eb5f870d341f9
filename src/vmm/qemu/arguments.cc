#include "vmm/qemu/arguments.h"

#include <fmt/format.h>

#include "vmm/host.h"
#include "vmm/launch.h"

namespace sandlot::vmm::qemu {
namespace {

using Arguments = std::vector<std::string>;

// Emulation is slower with five-level paging, and far slower with the byte-wise copies that ERMS
// and FSRM invite. Neither kind of guest may run guests of its own.
constexpr const char* kEmulatedCpu = "max,la57=off,erms=off,fsrm=off,svm=off";
// Room in MiB for the translated code of Python, Node.js and a compiler together. When it is full,
// all of it is translated again. Only what is used takes memory.
constexpr const char* kEmulator = "tcg,tb-size=160";
constexpr const char* kKvmCpu = "host,vmx=off,svm=off";

void add(Arguments& arguments, std::string option, std::string value) {
  arguments.push_back(std::move(option));
  arguments.push_back(std::move(value));
}

void addDisk(Arguments& arguments, const std::string& name, const fs::path& path, bool writable) {
  add(arguments, "-blockdev", blockNode(name, path, writable));
  // By default a full host disk would freeze the VM without a word.
  add(arguments, "-device", fmt::format("virtio-blk-device,id={0},drive={0},werror=report", name));
}

Arguments commonArguments(const MachineSpec& spec, bool kvm) {
  Arguments arguments{"-nodefaults", "-no-user-config", "-no-reboot"};
  add(arguments, "-name", spec.id);
  add(arguments, "-sandbox",
      "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
  add(arguments, "-machine",
      "microvm,pic=on,pit=on,rtc=on,usb=off,pcie=off,dump-guest-core=off,mem-merge=off,"
      "suppress-vmdesc=on,memory-backend=ram");
  add(arguments, "-global", "migration.send-configuration=off");
  add(arguments, "-accel", kvm ? "kvm" : kEmulator);
  add(arguments, "-cpu", kvm ? kKvmCpu : kEmulatedCpu);
  add(arguments, "-smp", std::to_string(spec.shape.vcpus));
  add(arguments, "-m", std::to_string(spec.shape.memoryMib));
  add(arguments, "-display", "none");
  add(arguments, "-chardev", "stdio,id=console,signal=off");
  add(arguments, "-serial", "chardev:console");

  int descriptor = kFirstDescriptor;
  for (const char* name : {"monitor", "link"}) {
    add(arguments, "-chardev",
        fmt::format("socket,id={},fd={},server=on,wait=off", name, descriptor++));
  }
  add(arguments, "-mon", "monitor,mode=control");
  add(arguments, "-device", "virtio-serial-device,max_ports=2");
  add(arguments, "-device", "virtserialport,chardev=link,name=sandlot.link");
  addDisk(arguments, "disk", spec.disk, true);
  for (size_t index = 0; index < spec.layers.size(); ++index) {
    addDisk(arguments, fmt::format("layer{}", index), spec.layers[index], false);
  }
  return arguments;
}

}  // namespace

std::string blockNode(const std::string& name, const fs::path& path, bool writable) {
  json::object file{{"driver", "file"},
                    {"node-name", name},
                    {"filename", path.string()},
                    {"locking", "off"},
                    {"read-only", !writable}};
  if (writable) file["discard"] = "unmap";
  return json::serialize(file);
}

Arguments bootArguments(const MachineSpec& spec, const BootSource& source, bool kvm) {
  std::string kernelLine = kernelArguments(spec, "serial") + " reboot=t no_timer_check";
  if (!kvm) {
    // An emulated guest sees the host's TSC and hangs calibrating it. It does not speculate.
    kernelLine += fmt::format(" tsc_early_khz={} tsc=reliable mitigations=off", measureTscKhz());
    // The emulator caches translations by address, so random ones make each exec translate anew.
    kernelLine += " norandmaps";
    // It also translates every branch that is taken, and these have some in each system call.
    kernelLine += " audit=0 lsm=landlock,yama hardened_usercopy=off clearcpuid=smap";
  }
  Arguments arguments = commonArguments(spec, kvm);
  add(arguments, "-object",
      fmt::format("memory-backend-ram,id=ram,size={}M", spec.shape.memoryMib));
  add(arguments, "-kernel", source.kernel);
  add(arguments, "-initrd", source.initramfs);
  add(arguments, "-append", kernelLine);
  return arguments;
}

Arguments restoreArguments(const MachineSpec& spec, bool kvm) {
  Arguments arguments = commonArguments(spec, kvm);
  // No such path exists: see SyscallFilter.
  add(arguments, "-object",
      fmt::format("memory-backend-file,id=ram,size={}M,mem-path=/memory,share=off",
                  spec.shape.memoryMib));
  add(arguments, "-incoming", "defer");
  arguments.emplace_back("-S");
  return arguments;
}

}  // namespace sandlot::vmm::qemu

package callers

import (
	"debug/elf"
	"strings"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/symbolize/internal/unwind"
)

// A Witness is what, in one stack, speaks for an entry that is not seen to follow a call.
type Witness uint8

// The witnesses.
const (
	NoWitness Witness = iota
	Known             // an unwind table led to it, or Go's runtime interrupted it
	Thunk             // its callee jumps by returning to the target, as a retpoline does
	NoReturn          // its callee never returns, so the call may end a function
)

// WitnessOf returns what speaks for an entry whose callee has the given linkage name.
func WitnessOf(callee string) Witness {
	callee, _, _ = strings.Cut(callee, "@")
	switch {
	case strings.HasPrefix(callee, "runtime.asyncPreempt"): // the walk may skip its first frame
		return Known
	case strings.HasPrefix(callee, "__x86_indirect_"), strings.HasPrefix(callee, "__llvm_retpoline_"),
		strings.HasSuffix(callee, "_return_thunk"), strings.HasSuffix(callee, "_safe_ret"):
		return Thunk
	case noReturn[strings.TrimPrefix(callee, "__GI_")]:
		return NoReturn
	}
	return NoWitness
}

// noReturn lists the functions of the kernel and of the C library that do not return,
// and that run long enough to be sampled.
var noReturn = map[string]bool{
	"start_kernel": true, "x86_64_start_kernel": true, "x86_64_start_reservations": true, "arch_call_rest_init": true, "rest_init": true,
	"start_secondary": true, "secondary_start_kernel": true, "cpu_startup_entry": true, "cpu_bringup_and_idle": true,
	"do_group_exit": true, "do_exit": true, "do_task_dead": true, "kthread_exit": true, "kthread_complete_and_exit": true, "panic": true,

	"__libc_start_main": true, "__libc_start_main_impl": true, "__libc_start_call_main": true, "__libc_init": true,
	"exit": true, "_exit": true, "__run_exit_handlers": true, "abort": true, "pthread_exit": true, "__assert_fail": true,
	"__cxa_throw": true, "__cxa_rethrow": true, "_Unwind_Resume": true,
}

// IsTrampoline reports whether the named function is one that the kernel, a runtime or
// the C library makes others return to, without a call.
func IsTrampoline(name string) bool {
	for _, part := range [...]string{
		"sigreturn", "sigtramp", "__restore", "sa_restorer", "__start_context", "__startcontext", "_fcontext",
		"runtime.goexit", "runtime.systemstack_switch", "runtime.mstart",
		"ret_from_fork", "ret_from_kernel_thread", "return_to_handler", "kretprobe_trampoline", "rethook_trampoline",
	} {
		if strings.Contains(name, part) {
			return true
		}
	}
	return false
}

// Interrupts reports whether the frame above the named function was interrupted, and
// did not call it. It is where an x86 or arm64 kernel is entered on an interrupt or an
// exception, or one whose call Go's signal handler fakes.
func Interrupts(name string) bool {
	for _, prefix := range [...]string{"asm_sysvec_", "asm_exc_", "asm_common_interrupt", "el1h_64_"} {
		if strings.HasPrefix(name, prefix) {
			return !strings.HasSuffix(name, "_handler")
		}
	}
	switch strings.TrimSuffix(name, ".abi0") {
	case "runtime.asyncPreempt", "runtime.sigpanic", "runtime.debugCallV2":
		return true
	}
	return false
}

// MadeUp reports whether the unwind table or the code of a file shows that a return
// address may follow no call.
func (f *Finder) MadeUp(file *object.File, vaddr uint64) bool {
	arch := unwind.AMD64
	if file.Machine() == elf.EM_AARCH64 {
		arch = unwind.ARM64
	}
	f.trimTables()
	t := f.tables.of(arch, file)
	return t != nil && t.MadeUp(arch, vaddr)
}

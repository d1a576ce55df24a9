package kernel_test

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/kernel"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// newKernel returns the kernel of a recording, whose only source holds list.
func newKernel(t *testing.T, info *perfdata.Info, list []byte, source locate.Kallsyms) *kernel.Kernel {
	root := fstest.MapFS{}
	facts := &locate.Facts{Info: func() *perfdata.Info { return info }}
	files := locate.New(locate.Config{
		Store: store.New(store.Config{}), Paths: locate.Paths{Root: root, Finder: buildid.Chain()},
		Origin: locate.Disk(root, facts, new(running.Kallsyms)), Facts: facts, Warn: miss.Ignore,
	})
	t.Cleanup(func() { files.Store.Close() })
	source.Place = store.InMemory("kallsyms", func() []byte { return list })
	return kernel.New(kernel.Config{Kallsyms: &source}, files)
}

func TestNamesEachKindOfKernelCode(t *testing.T) {
	const text, module, bpf, trampoline = 0xffffffff9a000000, 0xffffffffc0100000, 0xffffffffc0200000, 0xfffffe0000006000
	// The list is of a boot in which the kernel and the module lay elsewhere.
	list := []byte(`ffffffff81000000 T _text
ffffffff81000100 T schedule
ffffffff81001000 T entry
ffffffff81002000 T _etext
ffffffffc0000000 t probe	[usb_core]
ffffffffc0000040 t remove	[usb_core]
`)
	k := newKernel(t, new(perfdata.Info), list, locate.Kallsyms{Vouched: true})
	ctx := t.Context()
	k.Mmap(ctx, &perfdata.Mmap{Addr: text, Len: 0x2000, PgOff: text, Path: "[kernel.kallsyms]_text"})
	k.Mmap(ctx, &perfdata.Mmap{Addr: module, Len: 0x1000, Path: "/lib/modules/usb-core.ko.xz"})
	k.Mmap(ctx, &perfdata.Mmap{Addr: trampoline, Len: 0x1000, PgOff: text + 0x1000, Path: "__entry_SYSCALL_64_trampoline"})
	k.Ksymbol(&perfdata.Ksymbol{Addr: bpf, Len: 0x20, Name: "bpf_prog_1"})
	for addr, want := range map[uint64]string{text + 0x108: "schedule+8", module + 4: "probe+4", trampoline + 2: "entry+2", bpf + 1: "bpf_prog_1+1"} {
		name := k.Name(ctx, addr, k.Find(ctx, addr))
		if name.Symbol == nil || fmt.Sprint(name.Symbol.Name, "+", name.Offset) != want {
			t.Errorf("%#x is %+v, %+v; want %s", addr, name, name.Symbol, want)
		}
	}
	k.Ksymbol(&perfdata.Ksymbol{Addr: bpf, Len: 0x20, Unregister: true})
	if m := k.Find(ctx, bpf).Map; m != nil {
		t.Errorf("an unloaded program is still mapped as %s", m.DSO.Path)
	}
}

// Both kernels end on a page boundary, which only for an old perf may be a module's start.
func TestRunningKernelOfAnotherSizeLendsNoNames(t *testing.T) {
	const text = 0xffffffff81000000
	list := []byte("ffffffff81000000 T _text\nffffffff81000100 T schedule\nffffffff81002000 T _etext\n")
	for _, test := range []struct {
		perf  string
		size  uint64
		named bool
	}{{"6.1", 0x2000, true}, {"6.1", 0x3000, false}, {"4.9", 0x3000, true}} {
		k := newKernel(t, &perfdata.Info{Version: test.perf}, list, locate.Kallsyms{Running: true})
		ctx := t.Context()
		k.Mmap(ctx, &perfdata.Mmap{Addr: text, Len: test.size, PgOff: text, Path: "[kernel.kallsyms]_text"})
		if name := k.Name(ctx, text+0x108, k.Find(ctx, text+0x108)); (name.Symbol != nil) != test.named {
			t.Errorf("%+v: got %+v", test, name)
		}
	}
}

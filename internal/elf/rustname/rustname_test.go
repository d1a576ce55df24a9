package rustname

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

// The Rust compiler's own library has many thousands of names in the v0 scheme.
func TestAgreesWithLLVM(t *testing.T) {
	testenv.LinuxAMD64(t)
	cxxfilt := testenv.Tool(t, "llvm-cxxfilt-19")
	root := strings.TrimSpace(testenv.Run(t, "", testenv.Tool(t, "rustc"), "--print", "sysroot"))
	libs, _ := filepath.Glob(filepath.Join(root, "lib", "librustc_driver-*.so"))
	if len(libs) == 0 {
		testenv.Missing(t, "no librustc_driver under %s", root)
	}
	e, err := elf.Open(libs[0])
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	syms, _ := e.DynamicSymbols()
	var names []string
	for _, s := range syms {
		if strings.HasPrefix(s.Name, "_R") && !strings.Contains(s.Name, ".") {
			names = append(names, s.Name)
		}
	}
	if len(names) == 0 {
		testenv.Missing(t, "%s has no names in the v0 scheme", libs[0])
	}
	declined := 0
	for batch := range slices.Chunk(names, 2000) {
		want := strings.Split(testenv.Run(t, "", cxxfilt, batch...), "\n")
		for i, name := range batch {
			if got, ok := Demangle(name); !ok {
				declined++
			} else if got != want[i] {
				t.Fatalf("%s:\n got %s\nwant %s", name, got, want[i])
			}
		}
	}
	if declined*100 > len(names) {
		t.Errorf("declined %d of %d names", declined, len(names))
	}
}

var examples = map[string]string{ // "" means declined
	"_RNCNCNCNvC1a1f00s_0":           "a::f::{closure#0}::{closure#0}::{closure#1}",
	"_RINvC1a1fFG_RL0_hEuAtj4_Kb1_E": "a::f::<for<'a> fn(&'a u8), [u16; 4], true>",
	"_RNvB_1f":                       "", // refers to itself
	"_RNvC1a9f":                      "",
	"_ZN1a7__alloc17h0123456789abcdefE.llvm.1": "a::__alloc",
	"_ZN15_$LT$a..T$u20$x17h0123456789abcdefE": "<a::T x",
	"_ZN1a1fEv": "",
}

func TestDemangle(t *testing.T) {
	for name, want := range examples {
		if got, ok := Demangle(name); ok != (want != "") || ok && got != want {
			t.Errorf("Demangle(%q) = %q, %t; want %q", name, got, ok, want)
		}
	}
}

func FuzzDemangle(f *testing.F) {
	for name := range examples {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if got, ok := Demangle(name); ok && len(got) > max(maxOut, 2*len(name)) {
			t.Errorf("%d bytes of output", len(got))
		}
	})
}

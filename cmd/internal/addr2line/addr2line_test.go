package addr2line_test

import (
	"bufio"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/cmd/internal/addr2line"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize"
)

const source = `namespace ns {
volatile int sink;
inline void inner(int x) { sink = x; }
template <class T> inline void middle(T x) { inner(x); inner(x + 1); }
__attribute__((noinline)) void outer(int x, const char *) { middle(x); sink = 0; }
}
extern "C" void _start() { ns::outer(ns::sink, ""); }
`

// build returns a program, and every address of its functions in hexadecimal.
func build(t *testing.T, flags ...string) (exe string, addrs []string) {
	t.Helper()
	testenv.LinuxAMD64(t)
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "prog.cc"), []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, dir, testenv.Tool(t, "g++"), append(flags, "-O1", "-fno-pic", "-nostdlib", "-static", "-o", "prog", "prog.cc")...)
	exe = filepath.Join(dir, "prog")
	f, err := elf.Open(exe)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	syms, _ := f.Symbols()
	for _, s := range syms {
		for addr := s.Value; elf.ST_TYPE(s.Info) == elf.STT_FUNC && addr < s.Value+s.Size; addr++ {
			addrs = append(addrs, fmt.Sprintf("%#x", addr))
		}
	}
	return exe, addrs
}

var discriminator = regexp.MustCompile(` \(discriminator \d+\)`)

func TestAgreesWithGNU(t *testing.T) {
	gnu := testenv.Tool(t, "addr2line")
	for _, flags := range [][]string{{"-g"}, {"-g", "-m32"}, {"-g0"}} {
		exe, addrs := build(t, flags...)
		addrs = append(addrs, "0", "ffffffffffffffff", ",", strings.ToUpper(addrs[0]), addrs[1][2:])
		for _, letters := range []string{"", "a", "f", "i", "fi", "afiC", "sfp", "afiCsp", "ip"} {
			has := func(letter string) bool { return strings.Contains(letters, letter) }
			o := addr2line.Options{Exe: exe, Addresses: has("a"), Functions: has("f"), Inlines: has("i"), Basenames: has("s"), Pretty: has("p")}
			if has("C") {
				o.Demangle = addr2line.Auto
			}
			want := discriminator.ReplaceAllString(testenv.Run(t, "", gnu, append([]string{"-" + letters + "e", exe}, addrs...)...), "")
			if flags[0] == "-g0" { // GNU guesses a file from the order of the symbols
				want = strings.ReplaceAll(want, "prog.cc:?", "??:?")
			}
			var fromArgs, fromInput strings.Builder
			if err := addr2line.Run(t.Context(), &fromArgs, nil, addrs, o, symbolize.Options{}); err != nil {
				t.Fatal(err)
			}
			if err := addr2line.Run(t.Context(), &fromInput, strings.NewReader(strings.Join(addrs, "\r\n")), nil, o, symbolize.Options{}); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff([]string{want, want}, []string{fromArgs.String(), fromInput.String()}); diff != "" {
				t.Errorf("%s, -%s (-GNU +ours):\n%s", flags, letters, diff)
			}
		}
	}
}

func TestAnswersKeepTheirOrder(t *testing.T) {
	exe, addrs := build(t, "-g")
	var in, want, got strings.Builder
	answers := strings.SplitAfter(testenv.Run(t, "", testenv.Tool(t, "addr2line"), append([]string{"-ape", exe}, addrs...)...), "\n")
	for i := range 40_000 { // several batches
		n := i * i % len(addrs)
		fmt.Fprintln(&in, addrs[n])
		want.WriteString(discriminator.ReplaceAllString(answers[n], ""))
	}
	// However long a line is, it gets one answer.
	fmt.Fprintln(&in, strings.Repeat("z", 1<<20))
	want.WriteString("0x0000000000000000: ??:0\n")
	o := addr2line.Options{Exe: exe, Addresses: true, Pretty: true}
	if err := addr2line.Run(t.Context(), &got, strings.NewReader(in.String()), nil, o, symbolize.Options{}); err != nil || got.String() != want.String() {
		t.Errorf("%d bytes differ from GNU's %d; error: %v", got.Len(), want.Len(), err)
	}
}

func TestCoProcess(t *testing.T) {
	exe, addrs := build(t, "-g")
	inR, inW := io.Pipe()
	outR, outW := io.Pipe()
	go func() {
		outW.CloseWithError(addr2line.Run(t.Context(), outW, inR, nil, addr2line.Options{Exe: exe, Basenames: true}, symbolize.Options{}))
	}()
	defer inW.Close()
	defer time.AfterFunc(time.Minute, func() { outW.CloseWithError(os.ErrDeadlineExceeded) }).Stop()
	out := bufio.NewReader(outR)
	// An unfinished line must not hold up the answer to the one before.
	for _, text := range []string{addrs[0] + "\n", addrs[0] + "\n0x", addrs[0][2:] + "\n"} {
		fmt.Fprint(inW, text)
		if line, err := out.ReadString('\n'); !strings.HasPrefix(line, "prog.cc:") {
			t.Fatalf("after %q: %q, %v", text, line, err)
		}
	}
}

func TestStylesAndSectionsAgreeWithGNU(t *testing.T) {
	gnu := testenv.Tool(t, "addr2line")
	exe, _ := build(t, "-g")
	offsets := []string{"0", "7", "18", "1000"}
	for _, style := range []string{"none", "auto", "gnu-v3", "rust"} {
		o := addr2line.Options{Exe: exe, Addresses: true, Functions: true, Section: ".text"}
		var got strings.Builder
		if err := errors.Join(o.Demangle.Set(style), addr2line.Run(t.Context(), &got, nil, offsets, o, symbolize.Options{})); err != nil {
			t.Fatal(err)
		}
		want := testenv.Run(t, "", gnu, append([]string{"-afe", exe, "-j", ".text", "--demangle=" + style}, offsets...)...)
		if diff := cmp.Diff(discriminator.ReplaceAllString(want, ""), got.String()); diff != "" {
			t.Errorf("%s (-GNU +got):\n%s", style, diff)
		}
	}
	err := addr2line.Run(t.Context(), io.Discard, nil, offsets, addr2line.Options{Exe: exe, Section: ".none"}, symbolize.Options{})
	if err == nil || !strings.Contains(err.Error(), "no section .none") {
		t.Errorf("with a missing section: %v", err)
	}
}

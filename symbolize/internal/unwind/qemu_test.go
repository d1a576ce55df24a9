package unwind

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/perfsym/perfsym/internal/testenv"
)

// A guest is a program under qemu-user, driven through its debugger stub.
type guest struct {
	t    *testing.T
	arch *Arch
	conn net.Conn
	r    *bufio.Reader
}

const arm64Root = "/usr/aarch64-linux-gnu"

// startGuest starts dir/prog, stopped at its first instruction.
func startGuest(t *testing.T, arch *Arch, dir string) *guest {
	qemu, args := "qemu-x86_64", []string{"-cpu", "Nehalem"}
	if arch == ARM64 {
		qemu, args = "qemu-aarch64", []string{"-cpu", "max", "-L", arm64Root}
	}
	socketDir, err := os.MkdirTemp("", "qemu") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(socketDir) })
	socket := filepath.Join(socketDir, "gdb")
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, qemu), append(args, "-g", socket, "./prog")...)
	cmd.Dir = dir
	cmd.Env = []string{"GODEBUG=asyncpreemptoff=1"}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("unix", socket)
		if err == nil {
			t.Cleanup(func() { conn.Close() })
			return &guest{t, arch, conn, bufio.NewReader(conn)}
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// ask sends one packet of the GDB remote protocol and returns the reply.
func (g *guest) ask(format string, args ...any) string {
	packet := fmt.Sprintf(format, args...)
	var sum byte
	for _, b := range []byte(packet) {
		sum += b
	}
	_ = g.conn.SetDeadline(time.Now().Add(time.Minute)) // a failure shows below
	fmt.Fprintf(g.conn, "$%s#%02x", packet, sum)
	reply, err := g.r.ReadString('#')
	if err == nil {
		_, err = g.r.Discard(2)
	}
	if err != nil {
		g.t.Fatalf("qemu: %s: %v", packet, err)
	}
	fmt.Fprint(g.conn, "+")
	return reply[strings.IndexByte(reply, '$')+1 : len(reply)-1]
}

// runTo resumes the guest with the given packet until it reaches addr or gets a
// signal, and returns the signal that stopped it.
func (g *guest) runTo(addr uint64, resume string) string {
	g.ask("Z0,%x,4", addr)
	reply := g.ask("%s", resume)
	if !strings.HasPrefix(reply, "T") {
		g.t.Fatalf("qemu: the program ended: %q", reply)
	}
	g.ask("z0,%x,4", addr)
	return reply[1:3]
}

// regs returns the registers by way of the form they have in a perf sample.
func (g *guest) regs() Regs {
	raw, err := hex.DecodeString(g.ask("g"))
	if err != nil {
		g.t.Fatal(err)
	}
	values := make([]uint64, 33)
	if _, err := binary.Decode(raw, binary.LittleEndian, values); err != nil {
		g.t.Fatal(err)
	}
	if g.arch == ARM64 {
		return ARM64.Regs(1<<33-1, values)
	}
	// The stub gives ax to sp, r8 to r15, ip. perf has ip, flags, cs and ss in the middle.
	sample := append(append(values[:8:8], values[16], 0, 0, 0), values[8:16]...)
	return AMD64.Regs(0xff0fff, sample)
}

// memory returns up to size bytes at addr, ending at an unmapped page.
func (g *guest) memory(addr uint64, size int) []byte {
	var data []byte
	for len(data) < size {
		at := addr + uint64(len(data))
		b, err := hex.DecodeString(g.ask("m%x,%x", at, min(size-len(data), 2048-int(at%2048))))
		if err != nil {
			break
		}
		data = append(data, b...)
	}
	return data
}

package main

import (
	"debug/elf"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed workloads
var workloads embed.FS

// prelude starts each recipe. A recording gets its name only when it is whole.
const prelude = `
export DEBUGINFOD_URLS= GOFLAGS= GOTOOLCHAIN=local GOWORK=off CGO_ENABLED=0
record() {
	perf record -q -N -e cpu-clock -o partial.data -F "$@"
	mv partial.data perf.data
}
# The installed compiler has no DWARF, so build one for "go build" to run.
record_go() {
	go build -o compile cmd/compile
	printf '%s\n' '#!/bin/sh' 'case $1 in */compile) shift; exec "${0%/*}/compile" "$@";; esac' 'exec "$@"' >toolexec
	chmod +x toolexec
	record 15000 -g "$@" -- sh -ec 'for _ in $(seq "$SCALE"); do
		rm -rf cache; GOCACHE=$PWD/cache go build -toolexec "\"$PWD/toolexec\"" net/http go/types; done; rm -r cache'
}
`

// recipes make the inputs, each in a directory of its name.
var recipes = map[string]string{
	"native": `record_go`,
	"zstd":   `record_go -z`,
	"shell": `echo 'int main(void) { return 0; }' >a.c
		record 15000 -g -- sh -ec 'for _ in $(seq $((2000 * SCALE))); do gcc -c a.c; ls -l /usr/bin | sort -k5 | sed s/a/b/ | grep -c x; done >/dev/null'`,
	"jit": `gcc -O2 -g -fno-omit-frame-pointer -o jit ../workloads/jit.c
		record 10000 -k mono -g -- ./jit $((50000 * SCALE)) $((10 * SCALE))`,
	"dwarf": `g++ -O2 -g -fomit-frame-pointer -o textstats ../workloads/textstats.cc
		record 2500 -m 2048 --call-graph dwarf -- ./textstats $((10 * SCALE))`,
	// Its program, with ten times the functions and samples.
	"jit10": `gcc -O2 -g -fno-omit-frame-pointer -o jit ../workloads/jit.c
		record 10000 -k mono -g -- ./jit $((500000 * SCALE)) $((100 * SCALE))`,
	"small": `g++ -O2 -g -fno-omit-frame-pointer -o textstats ../workloads/textstats.cc
		record 1000 -g -- ./textstats 1`,
	"compiler": `go build -o binary cmd/compile`,
	"libc":     `ln -sf "$(readlink -f "$(gcc -print-file-name=libc.so.6)")" binary`,
	"threads":  `gcc -O2 -g -fno-omit-frame-pointer -pthread -o binary ../workloads/spin.c`,
	// This needs root. It has a mount namespace of its own, so it leaves no mount behind.
	"tracepoints": `unshare -m sh -ec 'test -d /sys/kernel/tracing/events || mount -t tracefs nodev /sys/kernel/tracing
		perf record -q -N -m 4096 -o partial.data -e raw_syscalls:sys_enter,raw_syscalls:sys_exit,syscalls:sys_enter_read,sched:sched_switch \
			dd if=/dev/zero of=/dev/null bs=1 count=$((200000 * SCALE))'
		mv partial.data perf.data`,
}

// canMake reports whether this user may make the named input.
func canMake(name string) bool { return name != "tracepoints" || os.Geteuid() == 0 }

// input makes the named input, unless it is there, and returns its directory.
func (b *bench) input(name string) (string, error) {
	dir := filepath.Join(b.dir, name)
	if exists(filepath.Join(dir, "perf.data")) || exists(filepath.Join(dir, "addresses")) {
		return dir, nil
	}
	log.Printf("making %s", name)
	if err := os.RemoveAll(filepath.Join(b.dir, "workloads")); err != nil {
		return "", err
	}
	if err := errors.Join(os.CopyFS(b.dir, workloads), os.MkdirAll(dir, 0o777)); err != nil {
		return "", err
	}
	cmd := exec.Command("sh", "-ec", prelude+recipes[name])
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), fmt.Sprint("SCALE=", b.scale))
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("making %s: %w\n%s", name, err, out)
	}
	if exists(filepath.Join(dir, "binary")) {
		return dir, writeAddresses(dir)
	}
	return dir, nil
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// writeAddresses lists 100,000 random addresses in the text of dir/binary.
func writeAddresses(dir string) error {
	f, err := elf.Open(filepath.Join(dir, "binary"))
	if err != nil {
		return err
	}
	defer f.Close()
	text, rng := f.Section(".text"), rand.New(rand.NewPCG(1, 1))
	var list []byte
	for range 100_000 {
		list = fmt.Appendf(list, "%#x\n", text.Addr+rng.Uint64N(text.Size))
	}
	return os.WriteFile(filepath.Join(dir, "addresses"), list, 0o666)
}

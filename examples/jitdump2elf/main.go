// Jitdump2elf writes an ELF file for each function in a jitdump, to be read with
// objdump, addr2line or gdb, and prints the files' names.
//
// Usage:
//
//	jitdump2elf jit-PID.dump DIR
//
// Line addresses are taken as written, so those from V8 and LLVM land 0x40 late.
// "perfsym inject" corrects them.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/perfsym/perfsym/elfgen"
	"github.com/perfsym/perfsym/jitdump"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Print("usage: jitdump2elf jit-PID.dump DIR")
		os.Exit(2)
	}
	if err := convert(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func convert(name, dir string) error {
	in, err := os.Open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	r, err := jitdump.NewReader(in)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var fn elfgen.Func // gathers the records that come before a load
	for rec, err := range r.All() {
		if errors.Is(err, io.ErrUnexpectedEOF) { // the runtime was killed, or still runs
			log.Print(err)
			break
		}
		if err != nil {
			return err
		}
		switch rec := rec.(type) {
		case *jitdump.Lines:
			for _, l := range rec.Entries {
				fn.Lines = append(fn.Lines, elfgen.Line{Addr: l.Addr, File: l.File, Line: l.Line, Column: l.Column})
			}
		case *jitdump.Unwind:
			fn.EHFrame = bytes.Clone(rec.EHFrame) // the reader reuses its memory
		case *jitdump.Damage:
			log.Printf("skipped %d damaged bytes at offset %#x", rec.Size, rec.Offset)
			fn = elfgen.Func{}
		case *jitdump.Load:
			fn.Name, fn.Addr, fn.Code = rec.Name, rec.Addr, rec.Code
			out := filepath.Join(dir, fmt.Sprintf("jitted-%d-%d.so", rec.PID, rec.Index))
			if err := write(out, r.Header(), fn); err != nil {
				return err
			}
			fmt.Printf("%s\t%q\n", out, fn.Name)
			fn = elfgen.Func{}
		}
	}
	return nil
}

func write(name string, h jitdump.Header, fn elfgen.Func) error {
	tmp := name + ".tmp"
	f, err := os.Create(tmp)
	if err != nil {
		return err
	}
	defer os.Remove(tmp)
	_, err = elfgen.Write(f, &elfgen.File{Machine: h.Machine, ByteOrder: h.ByteOrder, Funcs: []elfgen.Func{fn}})
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(tmp, name)
}

// Package tracepoint decodes the data that tracepoints, kprobes, uprobes and
// user events add to their samples.
//
// A recording describes each such event with a [Format], which the perfdata
// reader puts in Event.Format. A [Field] of the format picks its [Value] out of
// a sample's raw bytes. Formats never change, so goroutines may share them.
package tracepoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const magic = "\x17\x08\x44tracing"

// Parse returns the formats in a recording's tracing data, which is its
// TRACING_DATA feature. If the data is damaged, Parse returns the formats that
// it could read, and an error for the first that it could not.
func Parse(data []byte) ([]*Format, error) {
	if !bytes.HasPrefix(data, []byte(magic)) {
		return nil, errors.New("tracepoint: offset 0x0: not tracing data")
	}
	p := &parser{data: data, pos: len(magic), kernel: &kernel{order: binary.LittleEndian}}
	p.cstring("the version")
	if b := p.take(6, "the header"); b != nil { // byte order, size of long, page size
		if b[0] != 0 {
			p.order = binary.BigEndian
		}
		p.long = int(b[1])
		if p.long != 4 && p.long != 8 {
			return nil, fmt.Errorf("tracepoint: offset %#x: the size of a long is %d, not 4 or 8", p.pos-5, p.long)
		}
	}
	for range 2 { // header_page and header_event describe ftrace's buffers, not perf's
		p.cstring("the header")
		p.take(p.u64("the header"), "the header")
	}
	p.system("ftrace")
	for n := p.u32("the number of systems"); n > 0 && !p.cut; n-- {
		p.system(p.cstring("the name of a system"))
	}
	p.take(p.u32("kallsyms"), "kallsyms")
	p.strings = parseStrings(string(p.take(p.u32("the printk formats"), "the printk formats")))
	return p.formats, p.err
}

// A kernel is what all formats of a recording share.
type kernel struct {
	order   binary.ByteOrder
	long    int
	strings map[uint64]string
}

type parser struct {
	*kernel
	data    []byte
	pos     int
	formats []*Format
	cut     bool
	err     error
}

func (p *parser) fail(off int, err error) {
	if p.err == nil {
		p.err = fmt.Errorf("tracepoint: offset %#x: %w", off, err)
	}
}

func (p *parser) take(n uint64, what string) []byte {
	if p.cut || n > uint64(len(p.data)-p.pos) {
		p.fail(p.pos, fmt.Errorf("the tracing data ends within %s", what))
		p.cut = true
		return nil
	}
	p.pos += int(n)
	return p.data[p.pos-int(n) : p.pos]
}

func (p *parser) u32(what string) uint64 { return decode(p.take(4, what), p.order) }
func (p *parser) u64(what string) uint64 { return decode(p.take(8, what), p.order) }

func (p *parser) cstring(what string) string {
	s, _, _ := bytes.Cut(p.data[p.pos:], []byte{0})
	p.take(uint64(len(s))+1, what)
	return string(s)
}

// system reads the formats of one system.
func (p *parser) system(name string) {
	for n := p.u32("the number of formats"); n > 0 && !p.cut; n-- {
		start := p.pos
		text := p.take(p.u64("a format"), "a format")
		if p.cut {
			return
		}
		f, err := parseFormat(name, string(text), p.kernel)
		if err != nil {
			p.fail(start, err)
			continue
		}
		p.formats = append(p.formats, f)
	}
}

// parseStrings reads tracefs's printk_formats, whose lines are like
//
//	0xffffffff82a1b2c3 : "Start context switch"
func parseStrings(text string) map[uint64]string {
	unescape := strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\"`, `"`)
	table := make(map[uint64]string)
	for line := range strings.Lines(text) {
		left, right, ok := strings.Cut(line, ` : "`)
		addr, err := strconv.ParseUint(left, 0, 64)
		if ok && err == nil {
			table[addr] = unescape.Replace(strings.TrimSuffix(strings.TrimSuffix(right, "\n"), `"`))
		}
	}
	return table
}

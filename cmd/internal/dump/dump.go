// Package dump prints a recording's header and records as they are stored.
// The text is for people, and may change.
package dump

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/armspe"
)

// Write prints the header of r and, unless headerOnly is set, its records and
// a count of each type. It returns r's error after all that can be printed.
func Write(ctx context.Context, w io.Writer, r *perfdata.Reader, headerOnly bool) error {
	p := &printer{Writer: bufio.NewWriterSize(w, 64<<10), counts: make(map[perfdata.Type]int), shapes: make(map[reflect.Type]*shape)}
	p.header(r.Info())
	var err error
	if !headerOnly {
		err = p.records(ctx, r)
	}
	if err := p.Flush(); err != nil {
		return err
	}
	return err
}

// A printer's write errors stick until Flush.
type printer struct {
	*bufio.Writer
	counts map[perfdata.Type]int
	trace  perfdata.AuxtraceKind
	shapes map[reflect.Type]*shape
	line   []byte
}

func (p *printer) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

func (p *printer) header(info *perfdata.Info) {
	line := func(key string, present bool, format string, args ...any) {
		if present {
			p.printf("%-13s %s\n", key+":", escape.String(fmt.Sprintf(format, args...)))
		}
	}
	text := func(key, s string) { line(key, s != "", "%s", s) }
	form := "file"
	if info.Pipe {
		form = "pipe"
	}
	line("form", true, "%s, %v", form, info.ByteOrder)
	text("hostname", info.Hostname)
	text("kernel", info.Release)
	text("arch", info.Arch)
	text("perf version", info.Version)
	text("command", strings.Join(info.Cmdline, " "))
	line("cpus", info.CPUs != 0, "%d available, %d online", info.CPUs, info.OnlineCPUs)
	text("cpu", info.CPUDesc)
	text("cpu id", info.CPUID)
	line("memory", info.TotalMem != 0, "%d KiB", info.TotalMem)
	line("samples", info.LastSample != 0, "from %s to %s", seconds(info.FirstSample), seconds(info.LastSample))
	line("clock", info.Clock.Wall != 0, "%d; %s is %s", info.Clock.ID, seconds(info.Clock.Time),
		time.Unix(0, int64(info.Clock.Wall)).UTC().Format(time.RFC3339Nano))
	for _, pmu := range info.PMUs {
		line("pmu", true, "%d %s", pmu.Type, pmu.Name)
	}
	for _, c := range info.CoreTypes {
		line("core type", true, "%s on CPUs %s", c.PMU, c.CPUs)
	}
	for _, ev := range info.Events {
		p.printf("%-13s %s", "event:", escape.String(ev.Name))
		p.fields(&ev.Attr)
		p.printf(" ids=%v\n", ev.IDs)
	}
	for _, g := range info.Groups {
		line("group", true, "%s: %d events from number %d", g.Name, g.Members, g.Leader)
	}
	for _, id := range info.BuildIDs {
		line("build id", true, "%v %v pid=%d %s", id.ID, id.Mode, id.PID, id.Path)
	}
	for _, f := range slices.Sorted(maps.Keys(info.Features)) {
		line("feature", true, "%v, %d bytes", f, len(info.Features[f]))
	}
}

func seconds(ns uint64) string { return string(appendSeconds(nil, ns)) }

func (p *printer) records(ctx context.Context, r *perfdata.Reader) error {
	p.printf("\n")
	defer p.summary()
	for rec, err := range r.All() {
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		p.record(rec)
		if err := p.WriteByte('\n'); err != nil {
			return err
		}
	}
	return nil
}

func (p *printer) record(rec perfdata.Record) {
	h := rec.Header()
	p.counts[h.Type]++
	p.line = append(append(appendHex(p.line[:0], uint64(h.Offset)), ' '), h.Type.String()...)
	if h.Event != nil {
		p.line = strconv.AppendQuote(append(p.line, " event="...), h.Event.Name)
	}
	_, _ = p.Write(p.line)
	p.fields(rec)
	switch rec := rec.(type) {
	case *perfdata.AuxtraceInfo:
		p.trace = rec.Kind
	case *perfdata.Auxtrace:
		if p.trace == perfdata.AuxtraceArmSPE {
			p.spePackets(rec.Data)
		}
	}
}

func (p *printer) spePackets(trace []byte) {
	r := armspe.NewReader(bytes.NewReader(trace))
	for {
		packet, err := r.NextPacket()
		if err == io.EOF {
			return
		}
		if err != nil {
			p.printf("\n    %v", err)
			return
		}
		p.printf("\n    %#06x %v", packet.Offset, packet)
	}
}

func (p *printer) summary() {
	p.printf("\n")
	for _, t := range slices.Sorted(maps.Keys(p.counts)) {
		p.printf("%10d %v\n", p.counts[t], t)
	}
}

package export_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

const tracedKernel uint64 = 0xffffffff81000000

var tickFormat = fx.TracepointFormat("tick", 7, `"by %pS for %ps n=%d %s\n", REC->site, REC->user, REC->n, REC->who`,
	"void * site;8;8;0", "unsigned long user;16;8;0", "int n;24;4;1", "char who[4];28;4;0", "u16 pair[2];32;4;0", "u64 beyond;80;8;0")

// openTicks returns a reader of one sample of a tracepoint, and its warnings.
func openTicks(t *testing.T, tracingData []byte) (*symbolize.Reader, *[]string) {
	t.Helper()
	info := fx.Info(false)
	e := info.Events[0]
	e.Name, e.Attr.Type, e.Attr.Config = "test:tick", perfdata.EventTracepoint, 7
	e.Attr.SampleType = e.Attr.SampleType&^perfdata.SampleCallchain | perfdata.SampleRaw
	info.Features = map[perfdata.Feature][]byte{perfdata.FeatureTracingData: tracingData}

	kernel := fx.Mmap(0, -1, tracedKernel, 0x200, "[kernel.kallsyms]_text")
	kernel.Mode, kernel.PgOff = perfdata.ModeKernel, tracedKernel
	s := fx.Sample(2e9, 10, tracedKernel+4)
	s.Mode, s.Callchain = perfdata.ModeKernel, nil
	s.Raw, _ = binary.Append(nil, binary.LittleEndian, []uint64{0, tracedKernel + 0x110, 0x401000})
	s.Raw = append(s.Raw, "\xfe\xff\xff\xffa\n\x1b\"\x01\x00\x02\x00"...)

	kallsyms := filepath.Join(t.TempDir(), "kallsyms")
	list := fmt.Sprintf("%x T _text\n%x T timer\n%x T _etext\n", tracedKernel, tracedKernel+0x100, tracedKernel+0x200)
	if err := os.WriteFile(kallsyms, []byte(list), 0o666); err != nil {
		t.Fatal(err)
	}
	var warnings []string
	o := &symbolize.Options{Kallsyms: kallsyms, Warn: func(w symbolize.Warning) { warnings = append(warnings, w.String()) }}
	r, err := symbolize.NewReader(t.Context(), bytes.NewReader(fx.Recording(t, info, kernel, fx.Exec(1, 10, "cc"), s)), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r, &warnings
}

func TestTracepointText(t *testing.T) {
	const want = `              cc    10     2.000000: test:tick: by timer+0x10 for 0x401000 n=-2 a\x0a\x1b"` + "\n"
	for _, wrapped := range []bool{false, true} {
		r, warnings := openTicks(t, fx.TracingData(binary.LittleEndian, 8, "", tickFormat))
		var src symbolize.Source = r
		if wrapped {
			src = struct{ symbolize.Source }{r}
		}
		var out strings.Builder
		if err := export.Script(&out, src, nil); err != nil || out.String() != want {
			t.Errorf("wrapped %v: got %q and %v, want %q", wrapped, out.String(), err, want)
		}
		if all := strings.Join(*warnings, "\n"); strings.Contains(all, "fields") {
			t.Errorf("warned: %s", all)
		}
	}
}

func TestTracepointJSON(t *testing.T) {
	const want = `,"fields":{"site":"0xffffffff81000110","user":4198400,"n":-2,"who":"a\u000a\u001b\"","pair":[1,2]},`
	r, _ := openTicks(t, fx.TracingData(binary.LittleEndian, 8, "", tickFormat))
	var out strings.Builder
	if err := export.JSON(&out, r, nil); err != nil || !strings.Contains(out.String(), want) {
		t.Errorf("got %s and %v, want %s in it", out.String(), err, want)
	}
}

func TestTracepointWithoutFormatSaysWhy(t *testing.T) {
	for why, data := range map[string][]byte{
		"has no format for it": fx.TracingData(binary.LittleEndian, 8, ""),
		"ends within a format": fx.TracingData(binary.LittleEndian, 8, "", tickFormat)[:200],
	} {
		r, warnings := openTicks(t, data)
		var out strings.Builder
		if err := export.Script(&out, r, nil); err != nil || !strings.Contains(out.String(), " 1000 test:tick:  ffffffff81000004 ") {
			t.Errorf("got %q and %v, want the line of any other event", out.String(), err)
		}
		if all := strings.Join(*warnings, "\n"); !strings.Contains(all, "the fields of test:tick cannot be read") || !strings.Contains(all, why) {
			t.Errorf("got the warnings %q, want %q", all, why)
		}
	}
}

package symbolize_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// A scene is a constructed recording with its files, and what it must give.
type scene struct {
	info    *perfdata.Info // nil means one on CLOCK_MONOTONIC
	files   map[string][]byte
	opts    symbolize.Options
	records []perfdata.Record

	want     []string // each sample's stack, as stackText gives it
	warnings []string // a part of each warning
}

// stackText gives a stack as "leaf@file:line caller ?reason".
func stackText(s *symbolize.Stack) string {
	var words []string
	for _, f := range s.Frames {
		word := f.Name()
		if f.Reason != 0 {
			word = "?" + f.Reason.String()
		}
		if len(f.Lines) > 0 {
			word += fmt.Sprintf("@%s:%d", f.Lines[0].File, f.Lines[0].Line)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (sc scene) check(t *testing.T) {
	t.Helper()
	if sc.info == nil {
		sc.info = fixture.Info(true)
	}
	root := fstest.MapFS{}
	for name, data := range sc.files {
		root[name[1:]] = &fstest.MapFile{Data: data}
	}
	var got, warnings []string
	sc.opts.Root = root
	sc.opts.Warn = func(w symbolize.Warning) { warnings = append(warnings, w.String()) }
	r := samples.NewReader(t, fixture.Recording(t, sc.info, sc.records...), &sc.opts)
	for s := range samples.All(t, r) {
		got = append(got, stackText(s.Stack))
	}
	if diff := cmp.Diff(sc.want, got); diff != "" {
		t.Errorf("stacks (-want +got):\n%s", diff)
	}
	for i, w := range warnings {
		if i < len(sc.warnings) && strings.Contains(w, sc.warnings[i]) {
			warnings[i] = sc.warnings[i]
		}
	}
	if diff := cmp.Diff(sc.warnings, warnings); diff != "" {
		t.Errorf("warnings (-want +got):\n%s", diff)
	}
}

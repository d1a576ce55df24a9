package perfdata_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// FuzzReader checks that any input gives records and at worst a FormatError,
// that sorting neither loses nor adds a record, and that what was read can be
// written.
func FuzzReader(f *testing.F) {
	var seeds [][][]byte
	add := func(b []byte) { seeds = append(seeds, [][]byte{b}) }
	for _, o := range forms {
		add(build(f, nil, o, samples(3, 1, 2)...))
		for _, order := range []binary.ByteOrder{le, be} {
			g := newGenerator(1)
			info := g.info(order)
			add(build(f, info, o, g.records(info.Events[1])...))
		}
	}
	for _, wrap := range wrappers {
		add(wrap(f, build(f, nil, forms["pipe"], samples(1)...)))
	}
	testenv.FuzzEdits(f, seeds, func(t *testing.T, files [][]byte) {
		b := files[0]
		count := func(o *perfdata.Options) (n int) {
			r, err := perfdata.NewReader(bytes.NewReader(b), o)
			if err == nil {
				defer r.Close()
				w, werr := perfdata.NewWriter(new(memFile), r.Info(), nil)
				for rec, e := range r.All() {
					if err = e; err != nil || n == 1e5 {
						break
					}
					if n++; werr == nil && o.FileOrder {
						testenv.Check(t, w.WriteRaw(r.Raw()))
						_ = w.Write(perfdata.Clone(rec)) // it may grow too large
					}
				}
				if werr == nil {
					_ = w.Close() // a build ID's path may grow too large
				}
			}
			if _, ok := errors.AsType[*perfdata.FormatError](err); err != nil && !ok {
				t.Fatalf("error %v is a %T", err, err)
			}
			return n
		}
		want := count(fileOrder)
		equal(t, "records in time order", count(&perfdata.Options{}), want)
		equal(t, "sound records in time order", count(&perfdata.Options{SkipDamage: true}), count(&perfdata.Options{SkipDamage: true, FileOrder: true}))
		if len(b)%8 == 1 { // temporary files are slow
			equal(t, "records through a temporary file", count(&perfdata.Options{SortBuffer: 1}), want)
		}
	})
}

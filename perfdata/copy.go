package perfdata

import (
	"bytes"
	"errors"

	"github.com/perfsym/perfsym/internal/nilarg"
)

// Copy writes the remaining records of r, byte for byte and in the order in
// which r delivers them. The Writer must have been made with r's Info, or with
// a copy that has the same events and byte order.
//
// If keep is not nil, Copy calls it with each record and leaves out those for
// which it returns false. It may call the Writer's methods: to insert records
// before this one, or to replace it with a changed one. Its error ends the
// copy.
//
// If r is damaged, Copy returns the [*FormatError] after all that can be read.
// Close then still completes a valid recording.
func (w *Writer) Copy(r *Reader, keep func(Record) (bool, error)) error {
	if err := nilarg.Check("perfdata.Writer.Copy", r); err != nil {
		return err
	}
	if w.out.order != r.in.order {
		return errors.New("perfdata: cannot copy a recording into another byte order")
	}
	known := len(r.meta.info.Events)
	for rec, err := range r.All() {
		if err != nil {
			return err
		}
		for _, ev := range r.meta.info.Events[known:] {
			if err := w.addEvent(ev, ev); err != nil {
				return err
			}
			known++
		}
		if keep != nil {
			if ok, err := keep(rec); err != nil {
				return err
			} else if !ok {
				continue
			}
		}
		if w.file == nil || !r.meta.info.Pipe || !rec.Header().Type.isPipeHeader() {
			err = w.WriteRaw(r.raw)
		} else if id, ok := rec.(*BuildIDRecord); ok {
			w.info.BuildIDs = append(w.info.BuildIDs, id.entry())
		} else {
			w.moveToHeader(r.raw)
		}
		if err != nil {
			return err
		}
	}
	return w.err
}

// moveToHeader puts the feature that a record holds into the header of a file.
// It reports whether there is one.
func (w *Writer) moveToHeader(raw []byte) bool {
	f, b, ok := featureOf(raw, w.out.order)
	if ok {
		w.info.setFeature(f, bytes.Clone(b), w.out.order)
	}
	return ok
}

package locate

import (
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/embedded"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// Embedded returns the symbol tables that the recording itself holds.
func (f *Files) Embedded() *embedded.Tables {
	if f.embedded == nil {
		var err error
		f.embedded, err = embedded.Read(f.Facts.Info())
		if err != nil {
			f.Warn(miss.WarnDamage, "", err)
		}
	}
	return f.embedded
}

// OrEmbedded returns name, which is that of addr in span. If that has no symbol,
// it asks the recording's own tables.
func (f *Files) OrEmbedded(name store.Name, span maps.Span, addr uint64) store.Name {
	if name.Symbol == nil {
		if sym, off := f.Embedded().Find(span, addr, !f.Store.NoDemangle); sym != nil {
			return store.Name{Symbol: sym, Offset: off, BuildID: name.BuildID}
		}
	}
	return name
}

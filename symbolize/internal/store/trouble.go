package store

import (
	"errors"

	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// The sorts of trouble that a binary reports.
const (
	troubleSymbols = iota
	troubleLines
	troubleDebugFile
	troubleSplit
	troubleSorts
)

// note keeps err, if it is the first of its sort, for the users of b to report.
func (b *Binary) note(sort int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.noted[sort] {
		b.noted[sort], b.troubles = true, append(b.troubles, err)
		b.troubled.Add(1)
	}
}

// Troubles returns what has gone wrong with b so far, less the first n things.
func (b *Binary) Troubles(n int) []error {
	if int(b.troubled.Load()) <= n {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.troubles[n:]
}

// errDamaged marks a debug file that cannot be read at all.
var errDamaged = errors.New("is cut or damaged")

// KindOf returns the kind of warning for one of the troubles of a binary.
func KindOf(trouble error) miss.Kind {
	_, inFile := errors.AsType[*elffile.Error](trouble)
	_, explained := errors.AsType[*objfile.FormatError](trouble)
	if inFile || explained || errors.Is(trouble, errDamaged) {
		return miss.WarnDamage
	}
	return miss.WarnFile
}

// explain returns the form of an error in a file that a caller of the library
// can test for. A fault that has no place in the file is told without one.
func explain(err error) error {
	e, ok := errors.AsType[*elffile.Error](err)
	switch {
	case !ok:
		return err
	case e.Section == "" && e.Offset == 0:
		return e.Err
	}
	return (*objfile.FormatError)(e)
}

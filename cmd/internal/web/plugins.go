package web

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/pprof/driver"
	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/cmd/internal/console"
)

// flags is pprof's command line: some string flags, and one argument.
type flags map[string]string

func (f flags) String(name, value, _ string) *string {
	if v, ok := f[name]; ok {
		value = v
	}
	return &value
}

func (f flags) StringList(name, _, _ string) *[]*string {
	if v, ok := f[name]; ok {
		return &[]*string{&v}
	}
	return new([]*string)
}

func (flags) Bool(_ string, value bool, _ string) *bool          { return &value }
func (flags) Int(_ string, value int, _ string) *int             { return &value }
func (flags) Float64(_ string, value float64, _ string) *float64 { return &value }
func (flags) ExtraUsage() string                                 { return "" }
func (flags) AddExtraUsage(string)                               {}
func (flags) Parse(func()) []string                              { return []string{mainSource} }

// The names by which pprof asks for the profiles.
const (
	mainSource = "recording"
	baseSource = "base"
)

// finished hands pprof profiles that need no more work.
type finished map[string]*profile.Profile

func (f finished) Fetch(name string, _, _ time.Duration) (*profile.Profile, string, error) {
	return f[name], "", nil // given a source, pprof would save a copy in the user's home
}

func (finished) Symbolize(string, driver.MappingSources, *profile.Profile) error { return nil }

// noBinaries keeps pprof from opening the paths in a recording, which may now
// be other builds, or devices. Its source view then uses the profile's lines.
type noBinaries struct{}

var errNoBinaries = errors.New(`for instructions, run "perfsym annotate"`)

func (noBinaries) Open(string, uint64, uint64, uint64, string) (driver.ObjFile, error) {
	return nil, errNoBinaries
}

func (noBinaries) Disasm(string, uint64, uint64, bool) ([]driver.Inst, error) {
	return nil, errNoBinaries
}

// ui passes pprof's messages to the console.
type ui struct {
	console *console.Console
	browser bool
	offline bool // there is no address to announce
}

func (u ui) Print(args ...any) {
	if !u.offline {
		u.console.Announcef("%s", fmt.Sprint(args...))
	}
}

func (u ui) PrintErr(args ...any) {
	for line := range strings.Lines(fmt.Sprint(args...)) {
		u.console.Notef("%s", strings.TrimSpace(line))
	}
}

func (ui) ReadLine(string) (string, error)     { return "", io.EOF }
func (ui) IsTerminal() bool                    { return false }
func (u ui) WantBrowser() bool                 { return u.browser }
func (ui) SetAutoComplete(func(string) string) {}

package job

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// A trouble takes the warnings about one input, and keeps those that decide the
// exit status.
type trouble struct {
	job     *Job
	name    string
	damaged bool  // the recording or a file that goes with it is cut or damaged
	skipped error // records were lost to damage
}

var errDamaged = errors.New("the recording or a file that goes with it is damaged, and --strict is set")

func (j *Job) newTrouble(input string) *trouble { return &trouble{job: j, name: Name(input)} }

func (t *trouble) warn(w symbolize.Warning) {
	if w.Kind == symbolize.WarnWait && t.job.NoWaits {
		return
	}
	t.damaged = t.damaged || w.Kind == symbolize.WarnDamage
	if w.Kind == symbolize.WarnDamage && Skipped(w.Err) {
		t.skipped = Incomplete(t.name, w.Err)
		return
	}
	if w.Path == "" && len(t.job.Inputs) > 1 {
		w.Path = t.name
	}
	t.job.Console.Warnf("%s", w)
}

// refusal returns the reason why there must be no result, if there is one.
func (t *trouble) refusal() error {
	if t.damaged && t.job.Strict {
		return errDamaged
	}
	return nil
}

// flaw returns what is lacking from a result that has all the samples of the
// input, which came through s unless that is nil.
func (t *trouble) flaw(s *Stream) error {
	if s.Err() != nil && t.skipped != nil {
		t.job.Console.Error(t.skipped) // only one of them can decide the exit status
	}
	return cmp.Or(s.Err(), t.skipped)
}

// Skipped reports whether err tells of damage in the middle of a recording.
func Skipped(err error) bool {
	_, damage := errors.AsType[*perfdata.FormatError](err)
	return damage && !errors.Is(err, io.ErrUnexpectedEOF)
}

// Incomplete returns the [Partial] for such damage in the named input.
func Incomplete(name string, damage error) error {
	return Partial{fmt.Errorf("%s: %w; the result holds the rest", name, damage)}
}

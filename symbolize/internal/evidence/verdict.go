// Package evidence holds the verdicts on sources of names, and what all who
// reach one need: when, by the clock that stamps files, a recording's events
// took place. A file's own inode and times are a [rootfs.Stamp].
//
// What the user supplies has been copied, so its stamp says nothing. Only files
// at their recorded place on this machine are to be judged by it.
package evidence

import (
	"errors"
	"slices"

	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A Verdict is a symbolize.Verdict, whose constants say what each means.
type Verdict uint8

// The verdicts. Their numbers and their words are part of the API. Zero means
// that there was nothing to judge.
const (
	Proved Verdict = iota + 1
	Unchecked
	Refuted
)

var words = [...]string{Proved: "proved", Unchecked: "unchecked", Refuted: "refuted"}

// String returns the word for v, which is empty for zero.
func (v Verdict) String() string {
	if int(v) < len(words) {
		return words[v]
	}
	return ""
}

// Parse returns the verdict that a word stands for, or zero.
func Parse(word string) Verdict { return Verdict(max(slices.Index(words[:], word), 0)) }

// A Finding is the verdict on one source of names, with its grounds.
type Finding struct {
	Verdict Verdict
	Fact    string      // what the verdict rests on, as a clause
	Advice  string      // the next step; empty if the user needs no warning
	Reason  miss.Reason // of the frames that a refuted source leaves unnamed
}

// Prove returns the finding that a source is the right one.
func Prove(fact string) Finding { return Finding{Verdict: Proved, Fact: fact} }

// Doubt returns the finding that a source could not be checked. The advice says
// how to record so that it can. It is empty for a source that the user vouched for.
func Doubt(fact, advice string) Finding {
	return Finding{Verdict: Unchecked, Fact: fact, Advice: advice}
}

// Refute returns the finding that a source's contents show it to be the wrong
// one. For a finding that rests on a stamp, see [Recording.RefuteByStamp].
func Refute(r miss.Reason, fact, advice string) Finding {
	return Finding{Verdict: Refuted, Fact: fact, Advice: advice, Reason: r}
}

// RefuteByStamp is like [Refute] for a fact about inodes or times, which the
// user may overrule. The advice is extended to say how.
func (r *Recording) RefuteByStamp(reason miss.Reason, fact, advice string) Finding {
	if r != nil && r.TrustFiles {
		return Doubt(fact, "it is used all the same because of Options.TrustFiles")
	}
	return Refute(reason, fact, advice+"; if you know it to be the right file, set Options.TrustFiles")
}

// Miss returns why a refuted source gives no names, and zero for any other.
func (f Finding) Miss() miss.Miss {
	if f.Verdict != Refuted {
		return miss.Miss{}
	}
	return miss.Miss{Reason: f.Reason, Text: f.text()}
}

// Warn gives the warning, if any, that goes with using an unchecked source.
// The path is empty if the fact holds for many files.
func (f Finding) Warn(warn miss.Warn, kind miss.Kind, path string) {
	if f.Verdict == Unchecked && f.Advice != "" {
		warn(kind, path, errors.New(f.text()))
	}
}

func (f Finding) text() string { return f.Fact + "; " + f.Advice }

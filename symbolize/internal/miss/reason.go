// Package miss says why something has no name, and what to do about it. It is
// the vocabulary that all parts of package symbolize share: reasons, warnings
// and advice.
package miss

import (
	"slices"
	"strconv"
)

// A Miss explains a missing name. The zero Miss means that nothing is missing.
type Miss struct {
	Reason Reason
	Text   string // the cause and the next step
}

// A Reason is a symbolize.Reason, whose constants say what each means.
type Reason uint8

// The reasons. Their numbers and their words are part of the API.
const (
	Unmapped Reason = iota + 1
	NoFile
	WrongBuildID
	ChangedFile
	BadFile
	Stripped
	NoSymbol
	NoKernel
	HiddenKernel
	Guest
	NoJITFile
	NoJITSymbol
	JITClock
	NoStack
	NotCaller
	JITBehind
)

var words = [...]string{
	0:            "",
	Unmapped:     "unmapped",
	NoFile:       "no-file",
	WrongBuildID: "wrong-build-id",
	ChangedFile:  "changed-file",
	BadFile:      "bad-file",
	Stripped:     "stripped",
	NoSymbol:     "no-symbol",
	NoKernel:     "no-kernel",
	HiddenKernel: "hidden-kernel",
	Guest:        "guest",
	NoJITFile:    "no-jit-file",
	NoJITSymbol:  "no-jit-symbol",
	JITClock:     "jit-clock",
	NoStack:      "no-stack",
	NotCaller:    "not-a-caller",
	JITBehind:    "jit-behind",
}

// String returns the word for r.
func (r Reason) String() string {
	if int(r) < len(words) {
		return words[r]
	}
	return "Reason(" + strconv.Itoa(int(r)) + ")"
}

// Parse returns the reason that a word stands for. One that only a later
// release knows is taken for NoFile.
func Parse(word string) Reason {
	if i := slices.Index(words[:], word); i >= 0 {
		return Reason(i)
	}
	return NoFile
}

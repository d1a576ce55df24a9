package symbolize

import "github.com/perfsym/perfsym/symbolize/internal/evidence"

// A Verdict says how a source of names stands against what the recording knows
// of it. Zero means that nothing was found to judge.
type Verdict uint8

// The verdicts.
const (
	// Proved means that the recording's evidence points to this source.
	Proved = Verdict(evidence.Proved)
	// Unchecked means that the evidence cannot decide. The source gives its
	// names, with a warning if there is cause for doubt.
	Unchecked = Verdict(evidence.Unchecked)
	// Refuted means that the source is not the recorded one, and gives no names.
	// See [Options.TrustFiles].
	Refuted = Verdict(evidence.Refuted)
)

// String returns the name of v in lower case, and "" for zero.
func (v Verdict) String() string { return evidence.Verdict(v).String() }

package export

import (
	"strconv"

	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/perfdata/armspe"
	"github.com/perfsym/perfsym/symbolize"
)

// An speField is a detail of an Arm SPE sample. It has one name as a JSON key
// and as a pprof label, and is either text or a number of cycles.
type speField struct {
	name   string
	has    armspe.Fields
	text   func(*symbolize.SPE) string
	cycles func(*symbolize.SPE) int
}

var speFields = []speField{
	{name: "op", has: armspe.HasOp, text: func(s *symbolize.SPE) string { return s.Op.String() }},
	{name: "events", has: armspe.HasEvents, text: func(s *symbolize.SPE) string { return s.Events.String() }},
	{name: "total_latency", has: armspe.HasLatency, cycles: func(s *symbolize.SPE) int { return s.Latency }},
	{name: "issue_latency", has: armspe.HasIssueLatency, cycles: func(s *symbolize.SPE) int { return s.IssueLatency }},
	{name: "translation_latency", has: armspe.HasTranslationLatency, cycles: func(s *symbolize.SPE) int { return s.TranslationLatency }},
	{name: "data_addr", has: armspe.HasDataAddr, text: func(s *symbolize.SPE) string { return hexAddr(s.DataAddr) }},
	{name: "phys_addr", has: armspe.HasPhysAddr, text: func(s *symbolize.SPE) string { return hexAddr(s.PhysAddr) }},
	{name: "data_src", has: armspe.HasSource, text: func(s *symbolize.SPE) string { return s.SourceName }},
	{name: "branch_target", has: armspe.HasTarget, text: func(s *symbolize.SPE) string { return hexAddr(s.Target) }},
}

func hexAddr(addr uint64) string { return "0x" + strconv.FormatUint(addr, 16) }

// appendJSONSPE appends the key "spe" and its object, after a comma.
func appendJSONSPE(b []byte, s *symbolize.SPE) []byte {
	b = append(b, `,"spe":{`...)
	start := len(b)
	for _, f := range speFields {
		if s.Has&f.has == 0 {
			continue
		}
		if len(b) > start {
			b = append(b, ',')
		}
		b = append(escape.AppendJSON(b, f.name), ':')
		if f.text != nil {
			b = escape.AppendJSON(b, f.text(s))
		} else {
			b = strconv.AppendInt(b, int64(f.cycles(s)), 10)
		}
	}
	return append(b, '}')
}

// withSPELabels returns the number of the labels that are those numbered n and
// the details in s.
func (p *profiler) withSPELabels(n int, s *symbolize.SPE) int {
	own, _ := p.labels.at(n)
	b := append(p.scratch[:0], own...)
	for _, f := range speFields {
		if s.Has&f.has == 0 {
			continue
		}
		key := field{labelKey, p.code.str(f.name)}
		if f.text != nil {
			b = appendMessage(b, sampleLabel, key, field{labelStr, p.code.str(f.text(s))})
		} else {
			b = appendMessage(b, sampleLabel, key, field{labelNum, uint64(f.cycles(s))}, field{labelUnit, p.code.str("cycles")})
		}
	}
	p.scratch = b
	n, _ = p.labels.add(b)
	return n
}

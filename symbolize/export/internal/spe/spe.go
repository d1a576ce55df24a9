// Package spe names the details of an Arm SPE sample, so that each has one name
// as a JSON key and as a pprof label.
package spe

import (
	"strconv"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/perfdata/armspe"
)

// A Field is a detail of an Arm SPE sample. It is either text or a number of
// cycles, and has only the one function.
type Field struct {
	Name   string
	Has    armspe.Fields // what a sample needs to have the field
	Text   func(*batch.SPE) string
	Cycles func(*batch.SPE) int
}

// Fields lists all fields, in the order in which they are written.
var Fields = []Field{
	{Name: "op", Has: armspe.HasOp, Text: func(s *batch.SPE) string { return s.Op.String() }},
	{Name: "events", Has: armspe.HasEvents, Text: func(s *batch.SPE) string { return s.Events.String() }},
	{Name: "total_latency", Has: armspe.HasLatency, Cycles: func(s *batch.SPE) int { return s.Latency }},
	{Name: "issue_latency", Has: armspe.HasIssueLatency, Cycles: func(s *batch.SPE) int { return s.IssueLatency }},
	{Name: "translation_latency", Has: armspe.HasTranslationLatency, Cycles: func(s *batch.SPE) int { return s.TranslationLatency }},
	{Name: "data_addr", Has: armspe.HasDataAddr, Text: func(s *batch.SPE) string { return hexAddr(s.DataAddr) }},
	{Name: "phys_addr", Has: armspe.HasPhysAddr, Text: func(s *batch.SPE) string { return hexAddr(s.PhysAddr) }},
	{Name: "data_src", Has: armspe.HasSource, Text: func(s *batch.SPE) string { return s.SourceName }},
	{Name: "branch_target", Has: armspe.HasTarget, Text: func(s *batch.SPE) string { return hexAddr(s.Target) }},
}

func hexAddr(addr uint64) string { return "0x" + strconv.FormatUint(addr, 16) }

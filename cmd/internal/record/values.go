package record

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/capture"
)

// This file reads the values of options as perf spells them.

// SetCallGraph takes "fp", "dwarf" or "dwarf,SIZE".
func (j *Job) SetCallGraph(value string) error {
	o := &j.Capture
	mode, size, hasSize := strings.Cut(value, ",")
	switch {
	case value == "fp":
		o.CallGraph = capture.FramePointers
	case mode != "dwarf":
		return errors.New("want fp, dwarf or dwarf,SIZE")
	default:
		o.CallGraph = capture.DWARF
		var err error
		if hasSize {
			o.StackSize, err = positive(size)
		}
		return err
	}
	return nil
}

// SetFrequency takes a number of samples per second, such as "99" or "1k", or "max".
func (j *Job) SetFrequency(value string) (err error) {
	if value == "max" {
		b, err := os.ReadFile("/proc/sys/kernel/perf_event_max_sample_rate")
		if err != nil {
			return err
		}
		value = string(b)
	}
	if thousands, ok := strings.CutSuffix(strings.ToLower(value), "k"); ok && thousands != "" {
		value = thousands + "000"
	}
	j.Capture.Frequency, err = positive(value)
	return err
}

// SetRingSize takes a number of pages, or a size that ends in B, K, M or G, with or without
// another B.
func (j *Job) SetRingSize(value string) error {
	unit := os.Getpagesize()
	if number, ok := strings.CutSuffix(strings.ToUpper(value), "B"); ok {
		value, unit = number, 1
	}
	for i, suffix := range []string{"K", "M", "G"} {
		if number, ok := strings.CutSuffix(strings.ToUpper(value), suffix); ok {
			value, unit = number, 1024<<(10*i)
			break
		}
	}
	n, err := positive(value)
	if err == nil && n > math.MaxInt32/unit {
		return errors.New("a ring is at most 1G")
	}
	j.Capture.RingSize = n * unit
	return err
}

// SetDuration takes a number of seconds, or a time with a unit such as "90s".
func (j *Job) SetDuration(value string) error {
	if _, err := strconv.ParseFloat(value, 64); err == nil {
		value += "s"
	}
	d, err := time.ParseDuration(value)
	if err != nil || d <= 0 {
		return errors.New("want a time above zero, such as 10, 500ms or 2m")
	}
	j.Duration = d
	return nil
}

// SetDelay takes a number of milliseconds, or a time with a unit.
func (j *Job) SetDelay(value string) error {
	if _, err := strconv.Atoi(value); err == nil {
		value += "ms"
	}
	d, err := time.ParseDuration(value)
	if err != nil || d < 0 {
		return errors.New("want one time from zero up, such as 500 or 2s; --duration sets the end")
	}
	j.Capture.Delay = d
	return nil
}

// clocks has the other names and the numbers of each clock.
var clocks = map[string][]string{
	"monotonic":     {"mono", "1"},
	"monotonic_raw": {"raw", "4"},
	"boottime":      {"boot", "7"},
	"realtime":      {"real", "0"},
	"tai":           {"11"},
}

// SetClock takes a clock as in "mono", "CLOCK_MONOTONIC" or "1".
func (j *Job) SetClock(value string) error {
	value = strings.TrimPrefix(strings.ToLower(value), "clock_")
	for name, others := range clocks {
		if value == name || slices.Contains(others, value) {
			j.Capture.Clock = name
			return nil
		}
	}
	return errors.New("want mono, raw, boot, real or tai")
}

// AddFilter adds a condition to the last list of events.
func (j *Job) AddFilter(value string) error {
	o := &j.Capture
	if len(o.Events) == 0 {
		return errors.New("it must follow an -e with tracepoints")
	}
	o.Filters = append(o.Filters, make([]string, len(o.Events)-len(o.Filters))...)
	last := &o.Filters[len(o.Filters)-1]
	if *last != "" {
		value = fmt.Sprintf("(%s) && (%s)", *last, value)
	}
	*last = value
	return nil
}

var branchKinds = map[string]perfdata.BranchSampleType{
	"u": perfdata.BranchUser, "k": perfdata.BranchKernel, "hv": perfdata.BranchHV,
	"any": perfdata.BranchAny, "any_call": perfdata.BranchAnyCall, "any_ret": perfdata.BranchAnyReturn,
	"call": perfdata.BranchCall, "ind_call": perfdata.BranchIndCall, "ind_jmp": perfdata.BranchIndJump,
	"cond": perfdata.BranchCond, "save_type": perfdata.BranchTypeSave,
}

// SetBranches takes a list such as "any_call,u". Levels alone mean any branch.
func (j *Job) SetBranches(value string) error {
	var kinds perfdata.BranchSampleType
	for name := range strings.SplitSeq(strings.ToLower(value), ",") {
		if branchKinds[name] == 0 {
			return fmt.Errorf("%q is not one of %s", name, strings.Join(slices.Sorted(maps.Keys(branchKinds)), ", "))
		}
		kinds |= branchKinds[name]
	}
	if kinds&^(perfdata.BranchUser|perfdata.BranchKernel|perfdata.BranchHV|perfdata.BranchTypeSave) == 0 {
		kinds |= perfdata.BranchAny
	}
	j.Capture.Branches = kinds
	return nil
}

func positive(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n <= 0 {
		return 0, fmt.Errorf("%q is not a whole number above zero", text)
	}
	return n, nil
}

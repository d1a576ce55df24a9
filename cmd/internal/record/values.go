package record

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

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

// SetFrequency takes a number of samples per second, or "max".
func (j *Job) SetFrequency(value string) (err error) {
	if value == "max" {
		b, err := os.ReadFile("/proc/sys/kernel/perf_event_max_sample_rate")
		if err != nil {
			return err
		}
		value = string(b)
	}
	j.Capture.Frequency, err = positive(value)
	return err
}

// SetRingSize takes a number of pages, or a size that ends in B, K, M or G.
func (j *Job) SetRingSize(value string) error {
	unit := os.Getpagesize()
	for i, suffix := range []string{"B", "K", "M", "G"} {
		if number, ok := strings.CutSuffix(strings.ToUpper(value), suffix); ok {
			value, unit = number, 1<<(10*i)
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

func positive(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n <= 0 {
		return 0, fmt.Errorf("%q is not a whole number above zero", text)
	}
	return n, nil
}

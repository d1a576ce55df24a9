package capture

import (
	"errors"
	"runtime"
	"strings"
	"testing"
)

func TestBadOptions(t *testing.T) {
	pids := []int{-1}
	for want, o := range map[string]*Options{
		"nothing to record":        nil,
		"processes or CPUs":        {PIDs: pids, CPUs: []int{-1}},
		"a frequency or a period":  {PIDs: pids, Frequency: 1, Period: 1},
		"frequency -1 is negative": {PIDs: pids, Frequency: -1},
		"63 bits":                  {PIDs: pids, Period: 1 << 63},
		"call graph 7":             {PIDs: pids, CallGraph: 7},
		"stack size 65529":         {PIDs: pids, StackSize: 65529},
		"ring size -1":             {PIDs: pids, RingSize: -1},
	} {
		if _, err := Start(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyLinuxIsSupported(t *testing.T) {
	_, err := Start(t.Context(), &Options{PIDs: []int{-1}})
	if err == nil || errors.Is(err, errors.ErrUnsupported) == (runtime.GOOS == "linux") {
		t.Errorf("got %v on %s", err, runtime.GOOS)
	}
}

package events

import (
	"testing"

	"github.com/perfsym/perfsym/perfdata"
)

func TestName(t *testing.T) {
	for name, want := range map[string]string{
		"cpu_core/cycles/":             "cycles",
		"cpu_atom/cycles:ppp/":         "cycles:ppp",
		"cpu_atom/cycles/Pu":           "cycles:Pu",
		"cpu_core/cycles/:u":           "cycles:u",
		"cpu_core/ref-cycles/":         "ref-cycles",
		"cpu_core/mem-loads,ldlat=30/": "mem-loads,ldlat=30",
		"armv8_cortex_a53/cycles/":     "cycles",

		// These stay as they are.
		"cpu_core/event=0x3c/": "",
		"cpu_core/r1a8/":       "",
		"cpu_core//":           "",
		"arm_spe_0//":          "",
		"uncore_imc_0/reads/":  "",
		"sched:sched_switch":   "",
	} {
		if want == "" {
			want = name
		}
		if got := Name(&perfdata.Event{Name: name}); got != want {
			t.Errorf("Name(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestMatches(t *testing.T) {
	for _, test := range []struct {
		event, typed string
		want         bool
	}{
		{"cycles:ppp", "cycles", true},
		{"cycles/period=1000/u", "cycles", true},
		{"cpu_atom/cycles:ppp/", "cycles", true},
		{"cpu_atom/cycles:ppp/", "cycles:ppp", true},
		{"cpu_atom/cycles/", "cpu_atom/cycles/", true},
		{"cpu_core/mem-loads,ldlat=30/P", "mem-loads", true},
		{"cpu_atom/cycles/", "cpu_core/cycles/", false},
		{"cycles:u", "cycles:k", false},
		{"ref-cycles", "cycles", false},
		{"sched:sched_switch", "sched", false},
	} {
		if got := Matches(&perfdata.Event{Name: test.event}, test.typed); got != test.want {
			t.Errorf("Matches(%q, %q) = %v", test.event, test.typed, got)
		}
	}
}
